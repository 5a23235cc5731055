// Anthropic's JavaScript SDK, with the history in an array.
const Anthropic = require("@anthropic-ai/sdk");
const { INSTRUCTIONS, SCHEMA, TOOL, balance, main } = require("./driver.cjs");

const client = new Anthropic();

main((_, stream) => {
  const messages = [];
  const tools = [{ ...TOOL, input_schema: SCHEMA }];
  const request = { model: "claude-sonnet-4-5", system: INSTRUCTIONS, messages, tools };
  return async (text) => {
    messages.push({ role: "user", content: text });
    for (;;) {
      const limited = { ...request, max_tokens: 1024 };
      const { content } = await (stream ? client.messages.stream(limited).finalMessage() : client.messages.create(limited));
      messages.push({ role: "assistant", content });
      const calls = content.filter((block) => block.type === "tool_use");
      if (!calls.length) return content[0].text;
      const results = calls.map((call) => ({ type: "tool_result", tool_use_id: call.id, content: balance(call.input) }));
      messages.push({ role: "user", content: results });
    }
  };
});

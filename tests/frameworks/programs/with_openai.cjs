// OpenAI's JavaScript SDK, with the history in an array.
const OpenAI = require("openai");
const { INSTRUCTIONS, SCHEMA, TOOL, balance, main } = require("./driver.cjs");

const client = new OpenAI();
const model = "gpt-4o";

function chat(stream) {
  const messages = [{ role: "system", content: INSTRUCTIONS }];
  const request = { model, messages, tools: [{ type: "function", function: { ...TOOL, parameters: SCHEMA } }] };
  const { completions } = client.chat;
  return async (content) => {
    messages.push({ role: "user", content });
    for (;;) {
      const reply = await (stream ? completions.stream(request).finalChatCompletion() : completions.create(request));
      const { message } = reply.choices[0];
      messages.push(message);
      if (!message.tool_calls?.length) return message.content;
      for (const call of message.tool_calls) {
        messages.push({ role: "tool", tool_call_id: call.id, content: balance(JSON.parse(call.function.arguments)) });
      }
    }
  };
}

function responses(stream) {
  const input = [];
  const request = { model, input, instructions: INSTRUCTIONS, tools: [{ type: "function", ...TOOL, parameters: SCHEMA }] };
  return async (content) => {
    input.push({ role: "user", content });
    for (;;) {
      const { output } = await (stream ? client.responses.stream(request).finalResponse() : client.responses.create(request));
      input.push(...output);
      const calls = output.filter((item) => item.type === "function_call");
      if (!calls.length) return output[0].content[0].text;
      for (const call of calls) {
        input.push({ type: "function_call_output", call_id: call.call_id, output: balance(JSON.parse(call.arguments)) });
      }
    }
  };
}

main((api, stream) => ({ chat, responses })[api](stream));

"""An agent of the OpenAI Agents SDK whose history is in a session."""

from agents import Agent, Runner, SQLiteSession, function_tool, set_default_openai_api
from driver import INSTRUCTIONS, balance, main


def start(api, stream):
    set_default_openai_api("responses" if api == "responses" else "chat_completions")
    agent = Agent(name="bank", model="gpt-4o", instructions=INSTRUCTIONS, tools=[function_tool(balance)])
    session = SQLiteSession("1")

    async def ask(text):
        if not stream:
            return (await Runner.run(agent, text, session=session)).final_output
        result = Runner.run_streamed(agent, text, session=session)
        async for _ in result.stream_events():
            pass
        return result.final_output

    return ask


if __name__ == "__main__":
    main(start)

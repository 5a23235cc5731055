"""A Pydantic AI agent that is handed its history, with the messages of a failed run kept in it."""

from driver import INSTRUCTIONS, balance, main
from pydantic_ai import Agent, capture_run_messages

MODELS = {
    "chat": "openai-chat:gpt-4o",
    "responses": "openai-responses:gpt-4o",
    "messages": "anthropic:claude-sonnet-4-5",
}


def start(api, stream):
    agent, history = Agent(MODELS[api], instructions=INSTRUCTIONS, tools=[balance]), []

    async def ask(text):
        with capture_run_messages() as messages:
            try:
                if not stream:
                    return (await agent.run(text, message_history=history)).output
                async with agent.run_stream(text, message_history=history) as result:
                    return await result.get_output()
            finally:
                history[:] = messages

    return ask


main(start)

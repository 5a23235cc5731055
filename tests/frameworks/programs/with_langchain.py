"""A LangGraph agent whose history is in a checkpointer."""

from driver import INSTRUCTIONS, balance, main
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langgraph.checkpoint.memory import InMemorySaver

MODELS = {
    "chat": ("openai:gpt-4o", {}),
    "responses": ("openai:gpt-4o", {"use_responses_api": True}),
    "messages": ("anthropic:claude-sonnet-4-5", {}),
    "azure": ("azure_openai:gpt-4o", {"azure_deployment": "gpt-4o", "api_version": "2024-10-21"}),
}


def start(api, stream):
    name, options = MODELS[api]
    model = init_chat_model(name, streaming=stream, **options)
    agent = create_agent(model, [balance], system_prompt=INSTRUCTIONS, checkpointer=InMemorySaver())

    async def ask(text):
        state = await agent.ainvoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "1"}})
        return state["messages"][-1].text

    return ask


main(start)

"""A LlamaIndex agent whose history is in its context. For the API `embeddings`, its tool reads a vector index."""

from driver import INSTRUCTIONS, balance, main
from llama_index.core import Document, VectorStoreIndex
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context
from llama_index.embeddings.openai import OpenAIEmbedding
from llama_index.llms.anthropic import Anthropic
from llama_index.llms.openai import OpenAI


def retrieving_tool():
    documents = [Document(text=balance(account)) for account in ("current", "savings")]
    index = VectorStoreIndex.from_documents(documents, embed_model=OpenAIEmbedding(max_retries=0))

    def look_up(account: str) -> str:
        return index.as_retriever(similarity_top_k=1).retrieve(account)[0].text

    return FunctionTool.from_defaults(look_up, name="balance", description=balance.__doc__)


def start(api, stream):
    # For older models LlamaIndex passes `temperature`, which this release of the SDK does not take.
    model = Anthropic(model="claude-opus-4-7") if api == "messages" else OpenAI(model="gpt-4o")
    tool = retrieving_tool() if api == "embeddings" else balance
    agent = FunctionAgent(llm=model, tools=[tool], system_prompt=INSTRUCTIONS, streaming=stream)
    context = Context(agent)

    async def ask(text):
        return str(await agent.run(text, ctx=context))

    return ask


main(start)

"""Reads conversations from standard input, has an agent hold each, and prints what its user would see."""

import asyncio
import json
import sys

INSTRUCTIONS = "You are a bank's assistant."


def balance(account: str) -> str:
    """Gives the balance of an account."""
    return f"The {account} account holds 42 euros."


def main(start):
    """`start` takes the API and whether to stream, and gives a function from the user's text to the answer."""

    async def hold(conversation):
        ask, seen = start(conversation["api"], conversation["stream"]), []
        for text in conversation["turns"]:
            try:
                seen.append({"answer": await ask(text)})
            except Exception as error:
                seen.append({"error": f"{type(error).__name__}: {error}"})
        return seen

    async def hold_all():
        return [await hold(conversation) for conversation in json.load(sys.stdin)]

    print(json.dumps(asyncio.run(hold_all())))

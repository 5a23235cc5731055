"""Put a question to the agent that runs beside this script."""

import argparse
import os
import sys
from http.client import HTTPConnection
from urllib.parse import quote

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--chat", default="", metavar="NAME", help="go on with the conversation of this name")
parser.add_argument("question", nargs="+")
arguments = parser.parse_args()

connection = HTTPConnection("127.0.0.1", int(os.environ.get("PORT", "8080")))
connection.request("POST", f"/{quote(arguments.chat)}", " ".join(arguments.question).encode())
reply = connection.getresponse()
print(reply.read().decode(), end="")
sys.exit(reply.status != 200)

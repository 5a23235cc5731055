"""The same agent, printing to standard error what the SDK's tracing would upload."""

import json
import sys

from agents import set_trace_processors
from agents.tracing.processor_interface import TracingExporter
from agents.tracing.processors import BatchTraceProcessor
from driver import main
from with_openai_agents import start


class Printer(TracingExporter):
    def export(self, items):
        for item in items:
            print(json.dumps(item.export(), default=str), file=sys.stderr)


processor = BatchTraceProcessor(Printer())
set_trace_processors([processor])
main(start)
processor.force_flush()

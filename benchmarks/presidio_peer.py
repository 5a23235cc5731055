"""Presidio's pattern recognizers, in an environment of their own. For each line of texts in, a line of findings out."""

import json
import sys
import time

import tldextract
from presidio_analyzer import predefined_recognizers as predefined

# Its own list of suffixes, and none from the network.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
RECOGNIZERS = {
    "CreditCard": predefined.CreditCardRecognizer(),
    "Iban": predefined.IbanRecognizer(),
    "Email": predefined.EmailRecognizer(),
    "Phone": predefined.PhoneRecognizer(),
    "UsSsn": predefined.UsSsnRecognizer(),
    "IpAddress": predefined.IpRecognizer(),
}


def find(text: str) -> list[tuple[int, int, str]]:
    return [
        (found.start, found.end, name)
        for name, recognizer in RECOGNIZERS.items()
        for found in recognizer.analyze(text, recognizer.supported_entities, None)
    ]


if __name__ == "__main__":
    for line in sys.stdin:
        texts, started = json.loads(line), time.process_time()
        spans = list(map(find, texts))
        print(json.dumps({"seconds": time.process_time() - started, "spans": spans}), flush=True)

"""`judgeguard doctor`, as tests read it."""

import json

from tests.support.commands import cli


class Answer:
    def __init__(self, status, output):
        self.status, self.checks = status, json.loads(output)["checks"]

    def said(self, result):
        """The messages and fixes of that result, by check."""
        found = {}
        for each in (each for each in self.checks if each["result"] == result):
            found[each["check"]] = f"{found.get(each['check'], '')}{each['message']} {each['fix'] or ''}\n"
        return found


def doctor(server, *arguments):
    result = cli("doctor", *arguments, "--kubeconfig", server.kubeconfig, "-o", "json")
    assert result.stdout, result.stderr
    return Answer(result.exit_code, result.stdout)

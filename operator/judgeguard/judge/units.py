"""What a judge call costs, in exact decimals."""

from decimal import Decimal
from typing import NamedTuple

from judgeguard.api.model import UnitRates
from judgeguard.judge.check import Spend

BYTES_PER_TOKEN = 4


class Tokens(NamedTuple):
    input: int
    output: int
    estimated: bool = False


def estimate_tokens(size: int) -> int:
    return -(-size // BYTES_PER_TOKEN)


class Pricing:
    def __init__(self, rates: UnitRates) -> None:
        # Through str, so that 0.2 is the decimal that was written and not the nearest float.
        self._per_step = Decimal(str(rates.per_call))
        self._per_input = Decimal(str(rates.per_thousand_input_tokens)) / 1000
        self._per_output = Decimal(str(rates.per_thousand_output_tokens)) / 1000
        self._step = rates.tokens_per_step

    def units(self, input_tokens: int, output_tokens: int) -> Decimal:
        steps = max(1, -(-(input_tokens + output_tokens) // self._step)) if self._step else 1
        units = self._per_step * steps
        if self._per_input or self._per_output:
            units += self._per_input * input_tokens + self._per_output * output_tokens
        return units

    def charge(self, spend: Spend, tokens: Tokens) -> None:
        spend.estimated_calls += tokens.estimated
        spend.input_tokens += tokens.input
        spend.output_tokens += tokens.output
        spend.units += self.units(tokens.input, tokens.output)

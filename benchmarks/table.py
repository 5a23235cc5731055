"""The table that every benchmark prints: a measure, its median and spread, its target, and whether that was met."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    measure: str
    samples: Sequence[float]
    unit: str = ""
    at_most: float | None = None
    """The target for the median. A row without one is only reported."""
    at_least: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def missed(self) -> bool:
        too_high = self.at_most is not None and self.median > self.at_most
        return too_high or (self.at_least is not None and self.median < self.at_least)

    def cells(self) -> list[str]:
        spread = f"{_number(min(self.samples))} to {_number(max(self.samples))}" if len(self.samples) > 1 else ""
        target, verdict = "", ""
        for bound, limit in (("at most", self.at_most), ("at least", self.at_least)):
            if limit is not None:
                target, verdict = f"{bound} {self._amount(limit)}", "MISSED" if self.missed else "met"
        return [self.measure, self._amount(self.median), spread, target, verdict]

    def _amount(self, value: float) -> str:
        return f"{_number(value)} {self.unit}".strip()


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def show(title: str, rows: Iterable[Row]) -> bool:
    """Print the rows as Markdown. True if no target was missed."""
    rows = list(rows)
    lines = [["Measure", "Median", "Spread", "Target", "Result"], *(row.cells() for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)
    return not any(row.missed for row in rows)

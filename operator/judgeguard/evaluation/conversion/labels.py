"""Which of a team's labels means compliant, and which violating."""

from collections import Counter
from collections.abc import Sequence

from judgeguard.api.errors import InputError
from judgeguard.evaluation.cases.rows import MAX_LISTED, listing
from judgeguard.evaluation.conversion.recipe import Expected, Recipe

_OWN: dict[str, Expected] = {"compliant": "compliant", "violating": "violating"}


def counted(labels: Counter[str]) -> str:
    shown = [f"{listing([label])} ({count:,})" for label, count in labels.most_common(MAX_LISTED)]
    return ", ".join(shown) + (f" and {len(labels) - MAX_LISTED:,} more" if len(labels) > MAX_LISTED else "") or "none"


def meanings(files: Sequence[tuple[str, Counter[str]]], recipe: Recipe) -> tuple[dict[str, Expected], list[str]]:
    """From each file's name and labels, with notes. A label that is left out of the result is to be dropped."""
    named, found = recipe.named_labels(), sum((labels for _, labels in files), Counter[str]())
    if named and not named.keys() & found.keys():
        raise InputError(f"no row has the label {listing(named)}; the labels are {counted(found)}")
    notes = [f"warning: no row has the label {listing(unused)}"] if (unused := sorted(named.keys() - found)) else []
    known = _OWN | named
    if recipe.others:
        return known if recipe.others == "drop" else dict.fromkeys(found, recipe.others) | known, notes
    if len(sides := set(named.values())) == 1:
        other: Expected = "compliant" if sides == {"violating"} else "violating"
        for _, labels in [*files, ("", found)]:
            left = labels.keys() - _OWN.keys() - named.keys()
            # A named label that no row has may be a slip for the very label that is left.
            if len(left) == 1 and labels.keys() & named.keys() and not unused and not left & known.keys():
                known |= dict.fromkeys(left, other)
                notes.append(f"Took the label {listing(left)} as {other}.")
    for name, labels in files:
        if unknown := [label for label, _ in labels.most_common() if label not in known]:
            raise InputError(
                f"{name}: its labels are {counted(labels)}. Say what {listing(unknown)} means with --violating LABEL "
                "or --compliant LABEL, or for all that you do not name, --others violating, compliant or drop"
            )
    return known, notes

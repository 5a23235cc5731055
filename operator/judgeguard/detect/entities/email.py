"""E-mail addresses."""

import re

from judgeguard.detect.finder import Extent, Finder, Surrounded

# Scripts without spaces are left out, since an address would swallow the sentence around it.
_LETTER = r"A-Za-z\x{c0}-\x{d6}\x{d8}-\x{f6}\x{f8}-\x{24f}\x{300}-\x{52f}\x{1e00}-\x{1eff}"
_ADDRESS = (
    rf"[{_LETTER}0-9_][{_LETTER}0-9_.%+'-]*@(?:[{_LETTER}0-9][{_LETTER}0-9-]*\.)+(?:xn--[a-z0-9-]+|[{_LETTER}]{{2,}})"
)
# As in logo@2x.png.
_FILE = re.compile(rb"\.(png|jpe?g|gif|svg|webp|css|js|json)\Z", re.IGNORECASE)


def _confirm(candidate: Surrounded) -> Extent | None:
    return None if _FILE.search(candidate.text[-5:]) else (0, len(candidate.text))


FINDERS = [Finder(_ADDRESS, 320, _confirm, skip=".+")]

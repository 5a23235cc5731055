"""API keys and tokens in their issuers' formats, private keys, and values that are named as secrets."""

import re

from judgeguard.detect.finder import Extent, Finder, Surrounded

_TOKEN = "[A-Za-z0-9_-]"
_ALNUM = "[A-Za-z0-9]"
_ISSUED = (
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",  # AWS
    rf"gh[pousr]_{_ALNUM}{{30,}}|github_pat_\w{{30,}}",  # GitHub
    rf"gl(?:pat|rt|dt|ptt)-{_TOKEN}{{20,}}",  # GitLab
    rf"(?:xox[abeoprs]|xapp)-\d{_TOKEN}{{9,}}|hooks\.slack\.com/services/[A-Za-z0-9/]{{20,}}",  # Slack
    rf"[sr]k_(?:live|test)_{_ALNUM}{{16,}}|whsec_{_ALNUM}{{24,}}",  # Stripe
    rf"sk-(?:ant|proj|svcacct|admin|or)-{_TOKEN}{{20,}}|\bsk-{_ALNUM}{{20,}}{_TOKEN}*",  # Anthropic, OpenAI
    rf"AIza{_TOKEN}{{35,}}|ya29\.{_TOKEN}{{20,}}|GOCSPX-{_TOKEN}{{20,}}",  # Google
    rf"\b(?:hf_|gsk_|xai-|pplx-|r8_|npm_){_ALNUM}{{30,}}",  # Hugging Face, Groq, xAI, Perplexity, Replicate, npm
    rf"pypi-AgE{_TOKEN}{{40,}}|dckr_pat_{_TOKEN}{{20,}}|hv[sb]\.{_TOKEN}{{24,}}",  # PyPI, Docker, Vault
    rf"SG\.{_TOKEN}{{16,}}\.{_TOKEN}{{16,}}",  # SendGrid
    r"\b(?:SK|dapi|do[opr]_v1_|shp(?:at|ca|pa|ss)_)[0-9a-f]{32,}",  # Twilio, Databricks, DigitalOcean, Shopify
    r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
    rf"\beyJ{_TOKEN}{{8,}}\.eyJ{_TOKEN}{{4,}}\.{_TOKEN}*",  # JSON Web Tokens
)
_ARMOUR = "[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# A key that was cut short has no last line, and is found by its lines of Base64.
_PRIVATE_KEY = rf"-----BEGIN {_ARMOUR}(?:(?:-{{0,4}}[^-])*-----END {_ARMOUR}|(?:(?:\s|\\[rn])*[A-Za-z0-9+/=]{{16,}})*)"
_NAME = (
    r"(?i:(?:(?:api|access|secret|account|private|subscription)[ _-]?key|secret|token|passw(?:or)?d)"
    r"""\\?["']? {0,2}(?:[:=]|is) {0,2}\\?["']?|bearer |authorization: basic )"""
)
_NAMED = re.compile(_NAME.encode())
_URL_START = r"://[^\s:/@]{0,64}:"


def _confirm_named(candidate: Surrounded) -> Extent | None:
    """Placeholders and code, such as YOUR_API_KEY_GOES_HERE, seldom mix letters and digits."""
    name = _NAMED.match(candidate.text)
    value = candidate.text[name.end() :] if name else b""
    mixed = re.search(rb"[0-9]", value) and re.search(rb"[A-Za-z]", value)
    return (len(candidate.text) - len(value), len(candidate.text)) if mixed else None


def _confirm_in_url(candidate: Surrounded) -> Extent | None:
    return candidate.text.index(b":", 1) + 1, len(candidate.text) - 1


FINDERS = [
    Finder("|".join(_ISSUED), 8192),
    Finder(_PRIVATE_KEY, 16_384),
    Finder(rf"{_NAME}[A-Za-z0-9_+/~-]{{16,}}(?:\.[A-Za-z0-9_+/~-]+)*=*", 8192, _confirm_named, skip=".+"),
    Finder(rf"{_URL_START}[^\s/@$<{{*\"][^\s/@\"]{{2,127}}@", 512, _confirm_in_url),
]

"""What a match is called. This module loads no library, so every process may import it."""

from typing import Literal

# Of two entities that match the very same text, the earlier one here names it.
Entity = Literal["Secret", "CreditCard", "Iban", "Email", "UsSsn", "IpAddress", "Phone"]
WORD = "Word"

"""Text that ParaView draws as it is meant.

Its built-in fonts stop at Latin-1, it reads $…$ as TeX, and it takes | for the end of a column.
"""

import re
import unicodedata

LOOKALIKES = str.maketrans({"$": "S", "|": "¦", "−": "-"})
BEYOND_LATIN = re.compile("[^\x00-\xff]")
GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (?:FINAL )?(\w+)")


def literal(text: str) -> str:
    return BEYOND_LATIN.sub(lambda match: _spelt(match[0]), text.translate(LOOKALIKES))


def _spelt(character: str) -> str:
    """θ as theta, Ω as Omega, and ₁ as 1."""
    plain = unicodedata.normalize("NFKC", character)
    greek = GREEK.match(unicodedata.name(plain[0], ""))
    if not greek:
        return plain
    name = greek[2].replace("LAMDA", "LAMBDA")  # Unicode's own spelling
    return name.lower() if greek[1] == "SMALL" else name.capitalize()

"""Making users' text safe to show."""

import unicodedata


def printable(text: str) -> str:
    """Replaces control characters, which would drive a terminal or break an SVG."""
    unsafe = {"Cc", "Cs", "Cn"}
    return "".join("\ufffd" if unicodedata.category(character) in unsafe else character for character in text)

"""Plain text tables, which never wrap or cut a value."""

import re
import unicodedata

NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?%?|", re.IGNORECASE)  # or an empty cell
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
MAX_PADDING = 120  # characters; one long value, such as a geometry, must not widen every row


def one_line(text: str) -> str:
    """The text with line breaks and other control characters escaped, so that a name cannot steer the terminal."""
    return CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def table(columns: list[str], rows: list[list[str]]) -> str:
    """The rows as aligned text under their titles. Columns of numbers are set to the right, the others to the left."""
    padded = []
    for title, *cells in zip(columns, *rows, strict=True):
        texts = [one_line(text) for text in (title, *cells)]
        width = min(max(map(_width, texts)), MAX_PADDING)
        texts.insert(1, "-" * width)
        right = all(NUMBER.fullmatch(cell) for cell in cells)
        gaps = [" " * (width - _width(text)) for text in texts]
        padded.append([gap + text if right else text + gap for gap, text in zip(gaps, texts, strict=True)])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*padded, strict=True))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))

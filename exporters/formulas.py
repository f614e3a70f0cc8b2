"""Guards against CSV injection: users' text must not run as a spreadsheet formula."""

FORMULA_STARTS = ("=", "+", "-", "@")  # a spreadsheet runs a cell that starts so, also after blanks


def as_text(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text

"""Limits on the text that users give, the syntaxes whose nesting is checked, and hints for a misspelt word."""

import difflib
from collections.abc import Collection

from ontology.texts import QUOTED

LONGEST_NAME = 255  # characters, as in an IFC label
FARTHEST = 1e8  # m; no map grid goes so far

# The strings and comments of each syntax, for `too_deep`.
TOML = rf"""#[^\n]*|{QUOTED}|'''(?:[^']|'(?!''))*+'{{0,5}}|'[^'\n]*'?"""
STEP = r"'[^']*+'?|/\*.*?(?:\*/|\Z)"


def suggestion(word: str, known: Collection[str]) -> str:
    """The hint for a word that is none of `known`: the closest of them, or else all."""
    by_case = {each.casefold(): each for each in known}
    near = difflib.get_close_matches(word.casefold(), by_case, 1)
    return f"did you mean {by_case[near[0]]!r}?" if near else f"use one of {', '.join(known)}"

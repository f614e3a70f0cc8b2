"""What a valid CONSTRUCT query asks about and what it negates, which the engine's own parser does not tell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ontology.vocabulary import TYPE

ANY_CLASS, ANYTHING = "any class", "anything"  # what a variable in the place of a class or a property asks about

TOKEN = re.compile(
    r"""\#[^\n\r]*
    | (?: \"\"\"(?:\\.|[^\\])*?\"\"\" | '''(?:\\.|[^\\])*?''' | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' ) (?:@[\w-]+)?
    | <[A-Za-z][\w+.-]*:[^<>\s"{}|^`]*>
    | [?$]\w+
    | (?:[^\W\d](?:[\w.-]*[\w-])?)?:(?:\.*(?:[\w:%-]|\\.))*
    | [+-]?(?:\d*\.\d+|\d+)(?:[eE][+-]?\d+)?
    | \w+ | \^\^ | [<>!]= | && | \|\| | \S""",
    re.VERBOSE | re.DOTALL,
)
CLOSERS = {"{": "}", "(": ")", "[": "]"}
STARTS_OF_CLAUSES = {"{", "FILTER", "BIND", "VALUES", "OPTIONAL", "MINUS", "UNION", "GRAPH", "LATERAL"}
# More facts can take an answer away from a pattern under one of these.
NEGATING = {"EXISTS", "MINUS", "OPTIONAL", "GROUP", "LIMIT", "OFFSET", "COUNT", "SUM", "MIN", "MAX", "AVG", "SAMPLE"}
NEGATING |= {"GROUP_CONCAT"}


@dataclass
class Construct:
    """A tokenised CONSTRUCT query. Names are written out as `<iri>`, and variables start with `?`."""

    template: list[str]  # tokens
    where: list[str]  # tokens, from the opening brace to the query's end
    clauses: list[list[str]] = field(default_factory=list)  # of the outermost group: triples, filters and blocks
    reads: set[str] = field(default_factory=set)
    negates: set[str] = field(default_factory=set)


def read_construct(text: str, prefixes: dict[str, str]) -> Construct:
    """Tokenise a CONSTRUCT query. Raises ValueError for any other form."""
    tokens = [token for token in TOKEN.findall(text) if token[0] != "#"]
    prefixes = dict(prefixes)
    while tokens[0].upper() == "PREFIX":
        prefixes[tokens[1][:-1]] = tokens[2][1:-1]
        del tokens[:3]
    if tokens[0].upper() != "CONSTRUCT" or tokens[1] != "{":
        raise ValueError("not of the form CONSTRUCT { ... } WHERE { ... }")
    tokens = [_written_out(token, prefixes) for token in tokens]
    end = past(tokens, 1)
    query = Construct(tokens[2 : end - 1], tokens[tokens.index("{", end) :])
    end = past(query.where, 0)
    query.clauses = list(clauses_of(query.where[1 : end - 1]))
    for clause in query.clauses:
        asked = _asked(clause)
        query.reads |= asked
        if any(token.upper() in NEGATING for token in clause + query.where[end:]):
            query.negates |= asked
    return query


def _written_out(token: str, prefixes: dict[str, str]) -> str:
    prefix, colon, name = token.partition(":")
    if colon and prefix in prefixes:
        return "<" + prefixes[prefix] + name.replace("\\", "") + ">"
    return TYPE if token == "a" else "?" + token[1:] if token[0] == "$" else token


def past(tokens: list[str], start: int) -> int:
    """The index after the token at `start`, or after all that it opens."""
    end = start + 1
    if tokens[start] in CLOSERS:
        while tokens[end] != CLOSERS[tokens[start]]:
            end = past(tokens, end)
        end += 1
    return end


def clauses_of(tokens: list[str]) -> Iterator[list[str]]:
    """A group's parts, with `;` and `,` written out so that each triple stands alone."""
    if tokens and tokens[0].upper() == "SELECT":
        yield tokens
        return
    at = last = 0  # `last` is where the clause's last term starts
    clause: list[str] = []
    while at < len(tokens):
        word, end = tokens[at].upper(), past(tokens, at)
        if word in (".", ";", ",") or word in STARTS_OF_CLAUSES:
            if len(clause) > 1 or clause[:1] == ["["]:
                yield clause
            subject = past(clause, 0) if clause else 0
            clause = clause[:subject] if word == ";" else clause[:last] if word == "," else []
        else:
            last = last if "^^" in (word, *clause[-1:]) else len(clause)
            clause = clause + tokens[at:end]
        if word in STARTS_OF_CLAUSES:
            closers = ")}" if word in ("FILTER", "BIND") else "}"
            while tokens[end - 1] not in closers or [t.upper() for t in tokens[end : end + 1]] == ["UNION"]:
                end = past(tokens, end)
            yield tokens[at:end]
        at = end
    if len(clause) > 1:
        yield clause


def _asked(clause: list[str]) -> set[str]:
    """The classes and properties that a clause may match. Naming too many is safe."""
    asked = {token for token in clause if token[0] == "<" and token[-1] == ">"} - {TYPE}
    if clause[0].upper() in STARTS_OF_CLAUSES | {"SELECT"}:
        at = 0
        while at < len(clause) and clause[0].upper() != "VALUES":
            end = past(clause, at) if clause[at] == "{" else at + 1
            for inner in clauses_of(clause[at + 1 : end - 1]):
                asked |= _asked(inner)
            at = end
        return asked
    if clause[1][0] == "?" or "!" in clause or "[" in clause:
        return asked | {ANYTHING}
    return asked | {ANY_CLASS} if TYPE in clause and (len(clause) > 3 or clause[2][0] == "?") else asked

"""Join ordering: a rule's patterns follow its links, so that its time is linear in the number of detections.

The engine plans without statistics, and often starts by pairing every pole with every other. LATERAL holds it to our
order, and between plain triples means the same as a join.
"""

from ontology.rules.sparql import STARTS_OF_CLAUSES, clauses_of, past

Tokens = list[str]


def planned(where: Tokens) -> Tokens:
    """The WHERE clause with its joins reordered, which gives the same answers."""
    end = past(where, 0)
    return _group(where[1 : end - 1], set()) + where[end:]


def _group(tokens: Tokens, outside: set[str]) -> Tokens:
    """Triples move only between OPTIONAL, MINUS, BIND and the like. A filter covers its whole group, so goes last."""
    if any(token == "[" or token.startswith("_:") for token in tokens):
        return ["{", *tokens, "}"]  # a blank node cannot be shared between groups
    clauses = list(clauses_of(tokens))
    known, result = set(outside), ["{"]
    run: list[Tokens] = []
    for clause in clauses:
        if _is_plain(clause):
            run.append(clause)
        elif clause[0].upper() != "FILTER":
            result += _steps(run, known)
            result += _within(clause, known) if clause[0].upper() == "OPTIONAL" else clause
            result += ["."] * (clause[0].upper() != "SELECT")
            known.update(clause)
    result += _steps(run, known)
    for clause in clauses:
        if clause[0].upper() == "FILTER":
            result += _within(clause, known)
    return [*result, "}"]


def _within(clause: Tokens, known: set[str]) -> Tokens:
    """A clause whose own groups are run for each row of the group around it."""
    result, at = [], 0
    while at < len(clause):
        end = past(clause, at) if clause[at] == "{" else at + 1
        result += _group(clause[at + 1 : end - 1], known) if clause[at] == "{" else [clause[at]]
        at = end
    return result


def _is_plain(clause: Tokens) -> bool:
    """A triple, or a union of triples. A path that may have no length answers otherwise once its ends are known."""
    words = {token.upper() for token in clause}
    return words.isdisjoint((STARTS_OF_CLAUSES - {"{", "UNION"}) | {"SELECT", "*", "?"})


def _steps(run: list[Tokens], known: set[str]) -> Tokens:
    """The triples of `run` as LATERAL joins, in a greedy order. Empties `run`, and adds its variables to `known`."""

    def priority(clause: Tokens) -> int:
        variables = [token for token in clause if token[0] == "?"]
        if known.issuperset(variables):
            return 3  # a mere check
        if clause[0] != "{" and (clause[0][0] != "?" or clause[0] in known):
            return 2  # onwards from a known subject
        return int(not known.isdisjoint(variables))

    steps = []
    while run:
        step = max(run, key=priority)
        run.remove(step)
        known.update(step)
        steps += ["LATERAL", "{", *step, "}"]
    return steps

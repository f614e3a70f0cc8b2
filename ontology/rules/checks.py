"""Static checks of a user's rules file, which need no detections."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from ontology.errors import RailtwinError
from ontology.rules.definitions import ASSET, SETTINGS, TRANSIENT, Definitions, Source
from ontology.rules.rule import Rule, value_of
from ontology.vocabulary import RT, TYPE, full_name, short_name

LISTS = ("switches", "crossings", "masts", "wires", "objects", "transients")
ROLES = ("contact", "messenger", "feeder", "dropper", "other")
NUMBERS = ("#integer", "#decimal", "#double", "#float")
# Every asset has these already, outside its facts.
RESERVED = {f"<{RT}{name}>" for name in ("id", "x", "y", "z", "confidence", "uncertainty", "mainClass")}
RESERVED |= {f"<{full_name('rdfs:label')}>"}


def check_definitions(terms: Definitions, rules: list[Rule], sources: list[Source]) -> None:
    """Raise for the first fault in one of `sources`."""
    defined = {subject for subject, predicate in terms.statements if predicate not in SETTINGS}
    for (subject, predicate), source in terms.origins.items():
        if source in sources:
            values = terms.statements[subject, predicate]
            names = [subject, predicate, *(value.value for value in values if str(value)[0] == "<")]
            for fault in (*_unknown(names, defined), *_faults(subject, short_name(predicate), values[0], terms)):
                raise RailtwinError(f"{source.name}: {terms.shown(subject) if ':' in subject else '[]'}: {fault}")
    for rule in rules:
        if rule.source in sources:
            for fault in _rule_faults(rule, terms, defined):
                raise rule.fault(fault)


def _unknown(names: list[str], defined: set[str]) -> Iterator[str]:
    for name in names:
        if name.startswith(RT) and name not in defined:
            ours = sorted(each.removeprefix(RT) for each in defined if each.startswith(RT))
            near = difflib.get_close_matches(name.removeprefix(RT), ours, 1)
            yield f"{short_name(name)} is not defined; " + (f"did you mean rt:{near[0]}?" if near else "define it")
        elif not name.startswith(RT) and re.match(r"https?://w3id\.org/railtwin[#/]\w+$", name):
            yield f"<{name}> is not in the rt: namespace; declare that as <{RT}>"


def _rule_faults(rule: Rule, terms: Definitions, defined: set[str]) -> Iterator[str]:
    tokens = rule.query.template + rule.query.where
    yield from _unknown([token[1:-1] for token in tokens if token[0] == "<"], defined)
    for _, predicate, value in rule.template:
        if predicate in RESERVED:
            yield f"concludes {terms.shown(predicate[1:-1])}, which railtwin sets itself; use a property of your own"
        if predicate == TYPE and value[0] != "?" and value[1:-1] not in terms.classes:
            yield f"{terms.shown(value[1:-1])} is no declared class; declare it with rdfs:subClassOf rt:Asset"
    for clause in rule.query.clauses:
        if clause[1:2] == [f"<{RT}value>"] and clause[0][0] == "<" and not terms.values(clause[0][1:-1], "rt:value"):
            yield f"reads {terms.shown(clause[0][1:-1])}, which has no rt:value; give it one"


def _faults(subject: str, predicate: str, term: Any, terms: Definitions) -> Iterator[str]:
    value = term.value
    if predicate == "rt:value" and not (str(term).endswith(tuple(f"{kind}>" for kind in NUMBERS)) and _finite(term)):
        yield f"its rt:value {value!r} is not a number; write one without quotes"
    if predicate in ("rt:fallback", "sh:deactivated") and value not in ("true", "false"):
        yield f"{predicate} cannot be {value!r}; use true or false"
    if predicate == "rt:list" and value not in LISTS:
        yield f"rt:list cannot be {value!r}; use one of {', '.join(LISTS)}"
    if predicate == "rt:kind" and terms.inherited(subject, "rt:list") == "wires" and value not in ROLES:
        yield f"a wire's rt:kind cannot be {value!r}; use one of {', '.join(ROLES)}"
    if predicate == "rt:lasClass" and not (re.fullmatch("[0-9]{1,3}", value) and int(value) < 256):
        yield f"rt:lasClass cannot be {value!r}; use a whole number from 0 to 255"
    if predicate == "rt:colour" and not re.fullmatch("#[0-9a-fA-F]{6}", value):
        yield f'rt:colour cannot be {value!r}; write it as "#rrggbb"'
    if predicate in ("rt:ifcEntity", "rt:ifcType"):
        from ontology.ifc_entities import ifc_fault  # brings numpy, which the confined process does without

        entity, predefined = ifc_form(subject, terms)
        if entity and (fault := ifc_fault(entity, predefined)):
            yield fault
    if predicate in ("rt:ifcEntity", "rt:kind", "rt:list") and not terms.names(subject):
        yield "is not a class of assets; give it rdfs:subClassOf rt:Asset, or one of its subclasses"
    if predicate == "rdfs:subClassOf" and (
        {ASSET, TRANSIENT} <= set(terms.lineage(subject)) or terms.contradict(subject, subject)
    ):
        yield "has superclasses that exclude each other; drop one of them"


def _finite(term: Any) -> bool:
    return not isinstance(value_of(f'"{term.value}"^^<#double>'), str)


def ifc_form(name: str, terms: Definitions) -> tuple[str | None, str | None]:
    """A class's IFC entity and predefined type. A type is not inherited past a change of entity."""
    predefined = None
    for each in terms.lineage(name):
        predefined = predefined or terms.value(each, "rt:ifcType")
        if entity := terms.value(each, "rt:ifcEntity"):
            return entity, None if predefined == "USERDEFINED" else predefined
    return None if TRANSIENT in terms.lineage(name) else "IfcBuildingElementProxy", predefined

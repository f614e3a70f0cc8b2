"""The index of a graph holds its triples, whether it was loaded whole or brought up to date."""

import random

import pytest
from pyoxigraph import RdfFormat, Store, parse

from twin.store import graph_store


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(graph_store, "LARGE", 0)
    monkeypatch.setattr(graph_store, "BATCH", 2000)


def statement(rng):
    """Few enough subjects and values that statements share triples."""
    subject = rng.choice([f":s{rng.randrange(60)}", f"_:b{rng.randrange(9)}"])
    values = [rng.choice([f":s{rng.randrange(4)}", f"_:b{rng.randrange(9)}", '"a .\\nb"', "1"]) for _ in range(2)]
    return f"{subject} :p {values[0]} ;\n\t:q {values[1]} .\n"


def write(path, statements):
    path.write_text("".join(["@prefix : <https://example.org/> .\n", *statements]))
    return path


def test_each_edit_leaves_the_new_triples_and_the_old_store(tmp_path, monkeypatch):
    rng, updated, update = random.Random(1), [], graph_store._update
    monkeypatch.setattr(graph_store, "_update", lambda *given: updated.append(update(*given)) or updated[-1])
    statements, stores = [statement(rng) for _ in range(200)], {}
    for changed in 0, 1, 10, 10, 150, 5:
        for i in rng.sample(range(len(statements)), changed):
            statements[i] = statement(rng)
        store = graph_store.indexed(tmp_path, new := write(tmp_path / "new.ttl", statements))
        stores[store] = set(parse(path=new.replace(tmp_path / "graph.ttl"), format=RdfFormat.TURTLE))
    assert updated == [False, True, True, True, False, True]
    assert all(set(Store.read_only(str(store))) == triples for store, triples in stores.items())


def test_no_store_is_given_that_a_confined_query_could_not_read(tmp_path, monkeypatch):
    graph = write(tmp_path / "graph.ttl", [f":s{i} :p :o{i} .\n" for i in range(2000)])
    monkeypatch.setattr(graph_store, "MOST_FILES", 6)
    assert len([*graph_store.indexed(tmp_path, graph).glob("*.sst")]) in range(1, 7)
    monkeypatch.setattr(graph_store, "MOST_FILES", 1)
    assert graph_store.indexed(tmp_path, graph) == graph

"""A column is a list to all who read it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ValidationError

from ontology.columns import SHORTEST, Column, Points, Values, column, stacked, with_lists
from twin.store.cache import dumped, loaded

NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
POINTS = st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS), max_size=3 * SHORTEST)
QUICK = settings(max_examples=40, deadline=None, derandomize=True)


class Line(BaseModel):
    points: Points = []
    values: Values = []


@QUICK
@given(POINTS, st.lists(st.none() | NUMBERS, min_size=SHORTEST, max_size=3 * SHORTEST), st.slices(3 * SHORTEST))
def test_it_reads_and_is_stored_as_its_list(points, values, some):
    plain = Line(points=points, values=values)
    for read in Line.model_validate_json(plain.model_dump_json()), loaded(Line, dumped(plain)):
        assert isinstance(read.values, Column) and read == plain
        assert read.model_dump_json() == plain.model_dump_json() and read.model_dump() == plain.model_dump()
        assert (list(read.points[some]), list(read.values[some])) == (points[some], values[some])
        assert [read.values[i] for i in range(-len(values), len(values))] == values * 2
        assert vars(with_lists(read)) == vars(plain) and type(with_lists(read).values) is list


@QUICK
@given(st.lists(POINTS, max_size=4))
def test_stacked_lines_are_their_points_in_turn(lines):
    assert stacked(map(column, lines)).tolist() == [list(point) for line in lines for point in line]


def test_an_array_of_it_may_be_changed():
    np.asarray(own := column(np.zeros(SHORTEST)))[:] = 1
    assert own == [0] * SHORTEST


@pytest.mark.parametrize("text", ['{"points": 0}', '{"points": [[1, 2]]}', '{"values": ["a"]}'])
def test_what_is_no_such_list_is_refused(text):
    with pytest.raises(ValidationError):
        Line.model_validate_json(text)

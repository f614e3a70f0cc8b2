"""Long lists of numbers, such as a track's vertices, held as arrays. As Python objects they take seven times the room.

A model's field of one of these types holds a list or a `Column`, and both give the same JSON. JSON is read into a
`Column` if it is long. With a list as pydantic's context, its bytes go there, and the JSON has their index.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Annotated, Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from pydantic import BaseModel, GetCoreSchemaHandler, GetJsonSchemaHandler, PlainSerializer, PlainValidator
from pydantic_core import core_schema

Item = TypeVar("Item")


SHORTEST = 16  # items; fewer are quicker as a list, and no larger


class Column(Sequence[Item]):
    """An array (n,) or (n, 3) that reads as a list of floats or of points. NaN among floats reads as None."""

    __slots__ = ("_array",)

    def __init__(self, array: NDArray) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | Sequence[Item]:
        return column(self._array[index]) if isinstance(index, slice) else _items(self._array[index][None])[0]

    def __iter__(self) -> Iterator[Item]:
        return iter(_items(self._array))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        """Always a copy, as several models may share a column."""
        return np.array(self._array, dtype, order="C")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Column):
            return np.array_equal(self._array, other._array, equal_nan=True)
        return _items(self._array) == other if isinstance(other, list) else NotImplemented

    def __repr__(self) -> str:
        return f"<{len(self)} items>"


def column(values: ArrayLike) -> Sequence[Any]:
    """Floats (n,) or points (n, 3) for a model's field. The array must not be changed afterwards."""
    array = np.asarray(values, float)
    return Column(array) if len(array) >= SHORTEST else _items(array)


def stacked(lines: Iterable[Sequence[Sequence[float]]]) -> NDArray[np.float64]:
    """(n, 3): the points of many lines, one after another."""
    runs = groupby(lines, lambda line: isinstance(line, Column))
    arrays = (array for long, run in runs for array in (run if long else [np.reshape([*chain(*run)], (-1, 3))]))
    return np.vstack([np.empty((0, 3)), *arrays])


def with_lists(value: Item) -> Item:
    """A copy of a model in which every `Column` is a plain list, as users get it."""
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: with_lists(each) for name, each in value})
    if isinstance(value, list) and value and isinstance(value[0], BaseModel | Column):
        return [*map(with_lists, value)]  # type: ignore[return-value]
    return list(value) if isinstance(value, Column) else value  # type: ignore[return-value]


def _items(array: NDArray) -> list:
    if array.ndim > 1:
        return list(zip(*array.T.tolist(), strict=True))
    items = array.tolist()
    for i in np.flatnonzero(np.isnan(array)).tolist():
        items[i] = None
    return items


@dataclass(frozen=True)
class _ListOf:
    """Tells pydantic to take a field for a list of `item`, each of this `shape` in an array."""

    item: Any
    shape: tuple[int, ...] = ()

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        written = core_schema.plain_serializer_function_ser_schema(_written, info_arg=True)
        items = core_schema.list_schema(handler.generate_schema(self.item))
        return core_schema.with_info_wrap_validator_function(self._read, items, serialization=written)

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return handler(schema["schema"])

    def _read(self, value: Any, check: Callable[[Any], list], info: core_schema.ValidationInfo) -> Sequence:
        if isinstance(value, int) and info.context:
            return Column(np.frombuffer(info.context[value]).reshape(-1, *self.shape))
        if isinstance(value, Column):
            return value
        items = check(value)
        return column(items) if info.mode == "json" and len(items) >= SHORTEST else items


def _written(value: Sequence, info: core_schema.SerializationInfo) -> Any:
    if len(value) >= SHORTEST and info.context is not None:
        return _set_aside(np.asarray(value, float).tobytes(), info)
    return value if isinstance(value, list) else list(value)


def _set_aside(blob: bytes, info: Any) -> int:
    info.context.append(blob)
    return len(info.context) - 1


Points = Annotated[Sequence[tuple[float, float, float]], _ListOf(tuple[float, float, float], (3,))]
Numbers = Annotated[Sequence[float], _ListOf(float)]
Values = Annotated[Sequence[float | None], _ListOf(float | None)]  # None where the scan gives no value
# Bytes that always go into the context.
Blob = Annotated[bytes, PlainSerializer(_set_aside), PlainValidator(lambda index, info: info.context[index])]

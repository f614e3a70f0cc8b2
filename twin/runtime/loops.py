"""Sums and searches for kernels. With numpy's own in it, a kernel imports SciPy each time that it is loaded."""

from numpy.typing import NDArray

from twin.runtime.compiled import kernel


@kernel
def total(values: NDArray) -> float:
    result = 0.0
    for value in values:
        result += value
    return result


@kernel
def argmax(values: NDArray) -> int:
    """The index of the first of the largest values."""
    best = 0
    for i in range(len(values)):
        if values[i] > values[best]:
            best = i
    return best


@kernel
def lower_bound(rising: NDArray, value: float) -> int:
    """The index of the first entry that is `value` or more."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        if rising[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low

"""The list of rows, to which `@row` adds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bundle import Bundle
from figures import Figure

Measure = Callable[[Bundle], Iterator[Figure]]


@dataclass(frozen=True)
class Row:
    """A row: whether it needs a GPU, the test binaries that it needs, and how it is measured."""

    group: str
    binaries: tuple[str, ...]
    measure: Measure


ROWS: dict[str, Row] = {}


def row(group: str, *binaries: str) -> Callable[[Measure], Measure]:
    def register(measure: Measure) -> Measure:
        ROWS[measure.__name__.replace("_", "-")] = Row(group, binaries, measure)
        return measure

    return register

"""Dask collections, recognised and mapped over without importing Dask until one turns up."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from .checks import InputError
from .diagnostics import note
from .parallel import threads

_SHUFFLE = re.compile(r"shuffle|p2p|hash.?join", re.IGNORECASE)
_DIGESTED_ROWS = 50  # no other order leaves so many in their places


def is_lazy(data: object) -> bool:
    return hasattr(data, "__dask_graph__")


def with_known_rows(array: Any) -> Any:
    """A Dask array in blocks of whole rows, of known lengths."""
    array = array.to_dask_array(lengths=True) if hasattr(array, "to_dask_array") else array
    array = array.compute_chunk_sizes() if np.isnan(array.shape).any() else array
    return array.rechunk({1: -1}) if array.ndim == 2 else array


def beside(name: str, rows: Any, values: Any) -> Any:
    """A value for each row of a Dask array, in the same blocks."""
    import dask.array

    if _is_shuffled(rows) or _is_shuffled(values):
        raise InputError(
            f"{name} cannot be matched to rows that come from a shuffle. Call .persist() on the frame first."
        )
    values = with_known_rows(values) if is_lazy(values) else dask.array.from_array(np.asarray(values))
    if values.shape != rows.shape[:1]:
        raise InputError(f"{name} needs one value for each of {len(rows):,} rows, not shape {values.shape}.")
    return values.rechunk(rows.chunks[:1])


def selected(mask: Any, rows: Any, weights: Any) -> tuple[Any, Any]:
    """The rows in `mask` that have any weight, and their weights."""
    if weights is None:
        return with_known_rows(rows[mask]), None
    return with_known_rows(rows[mask & (weights > 0)]), with_known_rows(weights[mask & (weights > 0)])


@dataclass(frozen=True)
class Parts:
    """The parts of a Dask array or data frame, which stay where they are, and their numbers of rows."""

    parts: Sequence[Any]
    sizes: Sequence[int]

    @classmethod
    def of(cls, data: Any) -> Self:
        if hasattr(data, "chunks"):
            array = with_known_rows(data)
            return cls(array.to_delayed().ravel().tolist(), array.chunks[0])
        parts = data.to_delayed()
        return cls(parts, cls(parts, []).map(len))

    @classmethod
    def steady(cls, data: Any, role: str) -> Self:
        """For several passes, all of which must see the rows in one order. A part that changes is an error."""
        import dask

        if _is_shuffled(data):
            data = data.persist()
            note(
                "shuffled_rows",
                f"{role} comes from a shuffle, which orders its rows anew each time that it is computed, so a copy "
                "was kept. To put values beside its rows, as with assign, call .persist() on it first.",
            )
        found = cls.of(data) if hasattr(data, "chunks") else cls(data.to_delayed(), [])
        marks = found.map(_fingerprint)
        parts = [dask.delayed(_unchanged)(part, mark, role) for part, mark in zip(found.parts, marks, strict=True)]
        return cls(parts, [size for size, _ in marks])

    def map(self, work: Callable[..., Any], *per_row: Any) -> list[Any]:
        """`work` on each part and its piece of each array in `per_row`. None stays None."""
        return _computed(self._tasks(work, per_row))

    def derive(self, work: Callable[..., Any], *per_row: Any, dtype: type = float) -> Any:
        """Like `map`, for `work` that gives a value for each row: a Dask array with a block for each part."""
        import dask.array
        from dask.highlevelgraph import HighLevelGraph

        # Dask's own concatenation drops empty blocks, after which they no longer match a frame's partitions.
        jobs = self._tasks(work, per_row)
        name = f"values-{dask.base.tokenize([job.key for job in jobs])}"
        graph = HighLevelGraph.from_collections(name, {(name, k): job.key for k, job in enumerate(jobs)}, jobs)
        return dask.array.Array(graph, name, (tuple(self.sizes),), dtype)

    def _tasks(self, work: Callable[..., Any], per_row: Sequence[Any]) -> list[Any]:
        import dask.array

        def pieces(values: Any) -> list[Any]:
            if values is None:
                return [None] * len(self.parts)
            array = dask.array.asarray(values).rechunk({0: tuple(self.sizes)})
            return array.to_delayed(optimize_graph=False).ravel().tolist()

        # One delayed object, so that a model inside `work` is sent to each worker once.
        shared = dask.delayed(partial(_on_one_thread, work), pure=False, traverse=False)
        return [shared(*arguments) for arguments in zip(self.parts, *map(pieces, per_row), strict=True)]


def persisted(array: Any) -> Any:
    """The array, once the workers hold it."""
    array = array.persist()
    Parts.of(array).map(len)
    return array


def _computed(jobs: list[Any]) -> list[Any]:
    import dask

    try:
        return list(dask.compute(*jobs))
    except Exception as error:
        # By name, since `distributed` need not be installed.
        if type(error).__name__ not in ("KilledWorker", "FutureCancelledError", "CancelledError"):
            raise
        raise ConnectionError(
            "A Dask worker died with a part of the table, and no other could finish it. Most often it ran out of "
            "memory: use smaller partitions or larger workers, and see the workers' logs."
        ) from error


def _is_shuffled(data: Any) -> bool:
    """Whether a merge, a sort or a grouping moves rows between parts. Dask's task names say so."""
    if not is_lazy(data):
        return False
    from dask.utils import key_split

    graph = (data.optimize(fuse=False) if not hasattr(data, "chunks") else data).__dask_graph__()
    return any(_SHUFFLE.search(name) for name in set(map(key_split, graph)))


def _fingerprint(part: Any) -> tuple[int, str]:
    """A part's length, and a digest of a few of its rows."""
    rows = slice(None, None, len(part) // _DIGESTED_ROWS + 1)
    cells = part.iloc[rows].to_numpy() if hasattr(part, "iloc") else part[rows]
    return len(part), hashlib.sha256(repr(cells.tolist()).encode()).hexdigest()


def _unchanged(part: Any, mark: tuple[int, str], role: str) -> Any:
    if _fingerprint(part) != tuple(mark):
        raise InputError(
            f"{role} gives other rows, or another order, each time that it is computed. Call .persist() on it first."
        )
    return part


def _on_one_thread(work: Callable[..., Any], *arguments: Any) -> Any:
    with threads(1):  # Dask supplies the parallelism
        return work(*arguments)

"""Which row of one table goes with which of another, when nothing but their shapes links them."""

from collections.abc import Hashable

from ratiokit._core import Array, InputError, Seed, generator, threads
from ratiokit._dependence.scatter import Scatter
from ratiokit._display import Axes, Chart, Result, Section, View, column_facts, diagnosed, number, result
from ratiokit._display.progress import stages
from ratiokit._tables import Names, Table, TableLike
from ratiokit._tables.encoding import encode_each
from .assignment import best_matching

_MAX_ROWS = 500  # the cost is cubic


@result
class Matching(Result):
    """The result of `match_objects`.

    Attributes
    ----------
    matching : array of int
        Row i of `a` goes with row `matching[i]` of `b`.
    smi : float
        The squared-loss mutual information of the paired rows. It was maximised, so it is high even for
        unrelated tables, and is no evidence that the pairing is right.
    diagnostics : list of Diagnostic
    """

    matching: Array
    smi: float
    _scatter: Scatter
    _left_out: dict[Hashable, str]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the paired rows on the two columns, one from each table, that depend on each other most."""
        return self._scatter.plot(ax)

    def _view(self) -> View:
        text = "Some pairing always looks good, and a symmetric shape has several. Check a few pairs that you know."
        facts = {"Information": f"{number(self.smi)} (squared-loss)"} | column_facts({}, self._left_out)
        sections = [Section("The paired rows", charts=[Chart(self.plot)])]
        return View("Matching", f"{len(self.matching):,} pairs", text, facts=facts, sections=sections)


@diagnosed
def match_objects(
    a: TableLike,
    b: TableLike,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Matching:
    """Pair the rows of two tables, in different spaces, so that they depend on each other most.

    This is least-squares object matching (Yamada and Sugiyama, 2011), started from many alignments of the two
    clouds' principal axes. It finds a local optimum, in time cubic in the rows.

    Parameters
    ----------
    a, b : tables or arrays
        Equally many rows, from 10 to 500. Their columns need have nothing in common.
    columns, exclude : name or list of names, optional
        Columns of either table to use, or to leave out. A table that has none of `columns` keeps all its own.
    random_state, n_jobs, progress
        As for `density_ratio`.

    Examples
    --------
    >>> import numpy as np
    >>> from ratiokit import match_objects
    >>> a = np.random.default_rng(0).exponential(size=(30, 3))
    >>> match_objects(a, -100 * a[::-1, ::-1]).matching[:3]
    array([29, 28, 27])
    """
    tables, rng = [Table.read(a, "a"), Table.read(b, "b")], generator(random_state)
    if len(tables[0]) != len(tables[1]):
        raise InputError(f"a has {len(tables[0]):,} rows and b has {len(tables[1]):,}. They must have equally many.")
    if len(tables[0]) > _MAX_ROWS:
        raise InputError(
            f"a and b have {len(tables[0]):,} rows, and the limit is {_MAX_ROWS}, as the cost is cubic. "
            "Match them group by group."
        )
    encodings = encode_each(tables, columns, exclude)
    with threads(n_jobs), stages(progress):
        order, information = best_matching(encodings[0].encode(tables[0]), encodings[1].encode(tables[1]), rng)
    first, second = (encoding.conform(table) for encoding, table in zip(encodings, tables, strict=True))
    left_out = encodings[0].left_out | encodings[1].left_out
    return Matching(order, information, Scatter.of(first, second[order], rng), left_out)

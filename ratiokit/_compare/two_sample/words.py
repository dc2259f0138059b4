"""The words whose use differs most between two samples of a text."""

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import ndtri

from ratiokit._core import TINY, Array
from ratiokit._tables import Column
from ratiokit._tables.column import stacked_values
from ratiokit._tables.privacy import SHARED_ROWS

_SHOWN = 10
_BY_CHANCE = 0.5  # words that may be expected in the list when nothing has changed


def moved_words(a: Column, b: Column) -> dict[str, tuple[float, float]]:
    """Each such word's share of the texts in `a` and in `b`, the clearest first, by the z-test of two proportions."""
    n_a, n_b = (int(np.count_nonzero(~column.missing)) for column in (a, b))
    if not n_a or not n_b:
        return {}
    has, names = _occurrences(a, b)
    in_a, in_b = (np.bincount(part.indices, minlength=len(names)) for part in (has[:n_a], has[n_a:]))
    # A word of a few texts, however often those recur, may be someone's name.
    distinct = np.unique(stacked_values([a, b])[~np.r_[a.missing, b.missing]], return_index=True)[1]
    texts = in_a + in_b if a.matrix is not None else np.bincount(has[distinct].indices, minlength=len(names))
    pooled, is_tested = (in_a + in_b) / (n_a + n_b), texts >= SHARED_ROWS
    step = (1 / n_a + 1 / n_b) / 2  # Yates's correction
    z = (np.abs(in_a / n_a - in_b / n_b) - step) / np.sqrt(2 * step * pooled * (1 - pooled) + TINY) * is_tested
    bar = -ndtri(_BY_CHANCE / 2 / max(is_tested.sum(), 1))
    clearest = np.argsort(-z, kind="stable")[:_SHOWN]
    return {str(names[at]): (float(in_a[at] / n_a), float(in_b[at] / n_b)) for at in clearest if z[at] > bar}


def _occurrences(a: Column, b: Column) -> tuple[csr_array, Array]:
    """A row for each text, with an entry for each of its words; and those words. A matrix's are its columns."""
    if a.matrix is not None and b.matrix is not None:
        return vstack([a.matrix[a.values], b.matrix[b.values]], format="csr"), np.arange(a.matrix.shape[1])
    from sklearn.feature_extraction.text import CountVectorizer  # a slow import

    texts = [column.levels[at] for column in (a, b) for at in column.values[~column.missing]]
    counter = CountVectorizer(binary=True, token_pattern=r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|\w+|[^\w\s.,]")
    return counter.fit_transform(texts), counter.get_feature_names_out()

"""How often `causal_direction` is right, on generated pairs and on real ones.

Run it as `python benchmarks/causal_pairs.py [FILE]`. FILE is a table with the columns pair, cause and effect, such as
your copy of the Tübingen cause-effect pairs (Mooij and others, 2016).
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
from _common import Array, print_table

import ratiokit as rk

PAIRS, ROWS = 40, 500
MECHANISMS = {
    "a curve plus noise": lambda x, noise: np.tanh(2 * x) + noise / 3,
    "a curve plus growing noise": lambda x, noise: np.tanh(x) + np.exp(x / 2) * noise / 5,
    "a line plus normal noise": lambda x, noise: x + noise,
    "noise before a curve": lambda x, noise: np.tanh(x + noise / 2),
}


def counts(name: str, pairs: list[tuple[Array, Array]]) -> list[str]:
    results = [rk.causal_direction(cause, effect) for cause, effect in pairs]
    scores = np.array([result.score for result in results if result.direction != "undecided"])
    return [name, *map(str, (len(pairs), np.sum(scores > 0), np.sum(scores < 0), len(pairs) - len(scores)))]


def rows(paths: list[str]) -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    for name, mechanism in MECHANISMS.items():
        yield counts(name, [(x, mechanism(x, noise)) for x, noise in rng.normal(size=(PAIRS, 2, ROWS))])
    for path in paths:
        yield counts(path, [(pair.cause, pair.effect) for _, pair in rk.read_table(path).groupby("pair")])


if __name__ == "__main__":
    warnings.simplefilter("ignore", rk.RatioWarning)
    print_table("Causal direction", ["Pairs", "Number", "Right", "Wrong", "Undecided"], rows(sys.argv[1:]))

"""Names for the types that recur in signatures."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
# "auto" tunes a hyperparameter, a number fixes it, and a sequence is the grid to tune over.
Tunable: TypeAlias = Literal["auto"] | float | Sequence[float] | Array

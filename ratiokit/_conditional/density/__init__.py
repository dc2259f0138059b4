"""The whole distribution of a response."""

from .coverage import COVERAGE_ROWS, Coverage
from .density import ConditionalDensity, conditional_density
from .lscde import LSCDE

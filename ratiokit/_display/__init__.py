"""How results show themselves: text, plots and HTML."""

from .plots import Axes
from .result import Result, diagnosed, result
from .view import (
    LEVEL,
    Chart,
    Section,
    View,
    column_facts,
    counted,
    design_facts,
    heterogeneity_facts,
    listing,
    number,
    tone_of,
    with_interval,
)

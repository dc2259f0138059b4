"""Parts of a table, named by short rules, in which a figure stands out from the rest."""

from .confirmation import confirmed_rules
from .rules import Rule
from .segment import Segment, Segmented

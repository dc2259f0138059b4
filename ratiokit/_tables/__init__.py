"""From raw tables to numbers."""

from .column import MISSING, Column
from .design import Design, Sample
from .encoding import Encoding
from .outcome import Outcome
from .sampling import read_pair, read_sample
from .table import MIN_ROWS, Names, Table, TableLike, aligned, as_names, is_name, stacked_design

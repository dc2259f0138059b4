"""A file of any format, opened as a header and batches of rows. Each format's library is imported on first use."""

from .layout import Layout
from .opening import open_file
from .parquet import is_parquet
from .source import Source

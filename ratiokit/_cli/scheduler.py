"""`--scheduler`: handing a file's parts to a running Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import joblib

from ratiokit._core import InputError
from ratiokit._tables import Table
from ratiokit._tables.partitioned import Distributed, Partitioned

_PATIENCE = 5  # seconds


@contextmanager
def connected(address: str | None) -> Iterator[Callable[[Table], Table]]:
    """Yield a function that moves a table to the cluster at `address`, or leaves it here if there is none."""
    if address is None:
        yield lambda table: table
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'ratiokit[dask]'") from None
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address} cannot be reached: {error}") from None

    def send(table: Table) -> Table:
        if not isinstance(table, Partitioned):
            return Distributed.of([client.scatter([table], hash=False)[0]], [len(table)], table.role)
        parts = [client.scatter([joblib.load(path)], hash=False)[0] for path in table.parts]
        return Distributed.of(parts, table.sizes, table.role)

    with client:
        if not client.nthreads():
            raise InputError(f"The cluster at {address} has no workers. Start some with: dask worker {address}")
        yield send

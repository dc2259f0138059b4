"""`ratiokit weights`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from .._display.progress import stages
from .._shift.weights import importance_weights
from .options import Fitting, Outputs, Reading, Repeated, name, names
from .reading import read, read_all
from .scheduler import connected
from .writing import check_new_columns, check_outputs, deliver


def weights(
    source: Path,
    target: Path,
    /,
    *,
    source_weight: str | None = None,
    target_weight: str | None = None,
    calibrate: Repeated = (),
    weight_power: float = 1.0,
    max_weight: float | None = None,
    method: str = "auto",
    n_components: int | Literal["auto"] | None = None,
    mean: Repeated = (),
    by: str | None = None,
    apply: Path | None = None,
    weight_name: str = "weight",
    scheduler: str | None = None,
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Weight the rows of a biased table so that they speak for a target.

    Parameters
    ----------
    source
        The biased table: CSV, TSV or Parquet.
    target
        A table of the population of interest.
    source_weight
        The source's column of design weights.
    target_weight
        The target's column of design weights.
    calibrate
        Columns whose means and shares must match the target's exactly.
    weight_power
        Flatten the weights by this exponent, from 0 to 1.
    max_weight
        Cap the weights, which average 1.
    method
        The ratio estimator: auto, or a lower-case class name such as ulsif.
    n_components
        Fit the ratio in a subspace of this dimension, or auto to choose it.
    mean
        Estimate the target's mean of these source columns, or their answers' shares.
    by
        Estimate --mean within each group of this source column.
    apply
        Weight this file's rows in the same way, and write those to --output in place of the source's.
    weight_name
        The name of the column that --output adds.
    scheduler
        The address of a running Dask cluster to do the passes over the rows.
    """
    check_outputs(outputs, [source, target, apply])
    if not weight_name.strip():
        raise ValueError("--weight-name must not be empty.")
    if by and not mean:
        raise ValueError("--by needs --mean, the column to estimate in each group.")
    if apply and not outputs.output:
        raise ValueError("--apply needs --output, the file to write its rows and their weights to.")
    with connected(scheduler) as place:
        with stages(sys.stderr.isatty(), 2) as begin:
            begin("Reading the files")
            biased, wanted = read_all([source, target], reading, in_parts=True)
            wanted.sheet.database.close()  # its cells are not written out, so their memory is given back
            written = read(apply, reading, like=biased, in_parts=True) if apply else biased
        if outputs.output:
            check_new_columns(written, [weight_name], "Name the new one with --weight-name.")
        outcomes, groups = names(mean, biased.table), by and name(by, biased.table)
        for flag, column in [("--mean", each) for each in outcomes] + [("--by", groups)] * bool(groups):
            biased.table.column(column, flag)

        found = importance_weights(
            place(biased.table),
            place(wanted.table),
            source_weight=source_weight and name(source_weight, biased.table),
            target_weight=target_weight and name(target_weight, wanted.table),
            calibrate=names(calibrate, biased.table),
            weight_power=weight_power,
            max_weight=max_weight,
            method=method,
            n_components=n_components,
            progress=sys.stderr.isatty(),
            **fitting.arguments(biased.table, wanted.table),
        )
        means = {column: found.mean(column, by=groups) for column in outcomes}
        view = found._view()
        deliver(
            outputs,
            replace(
                view,
                sections=[
                    view.sections[0],
                    *(each._section() for each in means.values()),
                    *view.sections[1:],
                ],
            ),
            lambda: (
                found.to_dict()
                | ({"means": {key: each.to_dict() for key, each in means.items()}} if means else {})
            ),
            written,
            {weight_name: np.asarray(found.weights_for(place(written.table)) if apply else found.weights)},
        )

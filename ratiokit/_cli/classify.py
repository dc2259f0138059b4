"""`ratiokit classify`."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from .._conditional.classify import classify as fit_classifier
from .._core.types import Array
from .._display.view import Section
from .._tables.column import Column
from .labelled import complete, inputs
from .options import Fitting, Outputs, Reading, name
from .reading import read_all
from .writing import check_new_columns, check_outputs, deliver


def classify(
    train: Path,
    new: Path,
    /,
    *,
    response: str,
    sample_weight: str | None = None,
    class_weight: Literal["balanced"] | None = None,
    prefix: str = "",
    outputs: Outputs = Outputs(),
    fitting: Fitting = Fitting(),
    reading: Reading = Reading(),
) -> None:
    """Give new rows a class, and a calibrated probability of each class.

    Parameters
    ----------
    train
        The labelled table: CSV, TSV or Parquet.
    new
        The rows to classify, which --output writes with their predictions. Any that have the response are scored.
    response
        The column of classes: text, flags or whole numbers.
    sample_weight
        The labelled table's column of sampling weights.
    class_weight
        With balanced, fit as if all classes were equally common.
    prefix
        What stands before prediction and probability_CLASS in the names of the columns that --output adds.
    """
    check_outputs(outputs, [train, new])
    labelled, wanted = read_all([train, new], reading)
    response = name(response, labelled.table)
    column = complete(labelled.table, response, "--response")
    if column.kind == "number" and (column.values % 1).any():
        raise ValueError(
            f"--response {response} holds fractions. Use the density command, or --categories if they are codes."
        )
    labels = _labels(column)
    added = [f"{prefix}prediction", *(f"{prefix}probability_{each}" for each in np.unique(labels))]
    if outputs.output:
        check_new_columns(wanted, added, "Name the new ones with --prefix.")
    (X,), arguments = inputs([labelled.table], [response], fitting)
    found = fit_classifier(
        X,
        pd.Series(labels, name=response),
        sample_weight=sample_weight and name(sample_weight, X),
        class_weight=class_weight,
        **arguments,
    )
    chances = found.predict_proba(wanted.table)
    best = chances.argmax(axis=1)
    predictions, view = found.classes[best], found._view()
    facts = {"Response": response, **view.facts, "New rows": f"{len(best):,}"}
    accuracy, truth = None, wanted.table.columns.get(response)
    if truth is not None and (known := ~truth.gaps).any():
        # Compared as text, since a stray label can make one file's numbers the other's categories.
        accuracy = np.mean(_labels(truth[known]).astype(str) == predictions[known].astype(str))
        facts["New rows"] += f"; {accuracy:.1%} right, of the {known.sum():,} that have the response"
    counts = pd.DataFrame(
        {
            "class": found.classes.astype(str),
            "predicted": np.bincount(best, minlength=len(found.classes)),
            "expected": chances.sum(axis=0).round(1),
        }
    )
    section = Section("New rows", "How many are given each class, and the sum of its probabilities.", counts)
    deliver(
        outputs,
        replace(view, facts=facts, sections=[*view.sections, section]),
        lambda: (
            found.to_dict() | {"new_accuracy": accuracy, "predictions": predictions, "probabilities": chances}
        ),
        wanted,
        dict(zip(added, [predictions, *chances.T], strict=True)),
    )


def _labels(column: Column) -> Array:
    """Each row's class as the file holds it: text, a flag or a number."""
    if column.kind == "flag":
        return column.values > 0
    rows, codes = np.unique(column.values, return_index=True, return_inverse=True)[1:]
    return np.array([column.cell(row) for row in rows])[codes]

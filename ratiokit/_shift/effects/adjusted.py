"""What the results of effects, doses and changes of a mean have in common."""

from collections.abc import Hashable
from dataclasses import replace

from ratiokit._core import Array, Diagnostic, Verdict
from ratiokit._core.samples import effective_size
from ratiokit._display import View, column_facts, listing, tone_of


def adjusted_view(
    view: View,
    verdict: Verdict,
    diagnostics: list[Diagnostic],
    revealing: dict[Hashable, str],
    columns: dict[Hashable, str],
    left_out: dict[Hashable, str],
) -> View:
    """With the verdict in its headline and tone, and with the columns that were adjusted for, or suspect of leakage."""
    facts = dict(view.facts)
    if revealing:
        facts["Suspect"] = listing([f"{name} (reveals {subject})" for name, subject in revealing.items()], 5)
    return replace(
        view,
        headline=view.headline + f", but {verdict}" * (verdict != "usable"),
        tone="caution" if revealing and verdict == "usable" else tone_of(diagnostics),
        facts=facts | column_facts(columns, left_out),
    )


def no_confounding(cause: str) -> str:
    return (
        f"That holds only if the columns include every confounder of the {cause} and the outcome, and nothing that "
        f"the {cause} changed."
    )


def leakage_notes(revealing: dict[Hashable, str], advice: str) -> list[Diagnostic]:
    """The data cannot tell whether such a column is a cause or a consequence, so it leaves the verdict alone."""
    return [
        Diagnostic("revealing_column", "note", name, f"Column {name!r} all but reveals {subject}. {advice}")
        for name, subject in revealing.items()
    ]


def size_fact(weights: Array) -> str:
    weighted = f", with an effective sample size of {effective_size(weights):,.0f}"
    return f"{len(weights):,} rows" + weighted * bool(weights.min() < weights.max())

"""What has happened to a column, in plain words that follow its name."""

from collections.abc import Callable

import numpy as np

from ratiokit._display import number
from .pairs import Variable
from .profiles import Figures, Profile, Tally
from .ranking import Finding
from .reference import Reference

_VANISHED = 5  # rows that a value should have had, for its absence to be worth naming
_SEASON = 4  # times as many as its new name has, at the most
_LIKE_WIDTH = 1.3  # the factor by which the ranges of like batches differ


def percent(share: float) -> str:
    """A share that is neither none nor all never reads as if it were."""
    return f"{100 * share:.2g}%" if 0 < share < 0.1 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def told_apart(
    first: float, second: float, spell: Callable[[float], str], unit: float = 1, sign: str = ""
) -> tuple[str, str]:
    """Two figures as they are usually spelled, or with as many digits as it takes to differ."""
    finer = ((f"{unit * first:.{digits}g}{sign}", f"{unit * second:.{digits}g}{sign}") for digits in range(3, 17))
    usual = spell(first), spell(second)
    return next((pair for pair in (usual, *finer) if pair[0] != pair[1]), usual)


def of_missing(share: float, usual: float) -> str:
    own, other = told_apart(share, usual, percent, 100, "%")
    return f"{'is empty' if share == 1 else f'is missing in {own} of rows'}, against {other} in the reference"


def of_new_values(profile: Profile, tally: Tally) -> str:
    new, present = tally.counts * (tally.elsewhere == 0), tally.counts.sum()
    share, example = percent(new.sum() / present), profile.spell(tally.values[new.argmax()], tally.levels)
    if profile.kind != "category":
        return f"has values that are new or rare in the reference, such as {example}, in {share} of rows"
    words = (
        f"has new categories, such as {example}," if np.count_nonzero(new) > 1 else f"has the new category {example}"
    )
    expected = ~np.isin(profile.known, tally.values) * profile.counts * present / profile.n_values
    expected[expected > _SEASON * new.sum()] = 0
    if expected.max(initial=0) < _VANISHED:
        return f"{words} in {share} of rows"
    return f"{words} in {share} of rows, and {profile.spell(expected.argmax())} is gone: was it renamed?"


def of_size(factor: float) -> str:
    size = f"{number(float(f'{factor:.2g}'))} times" if factor > 1 else f"1/{number(float(f'{1 / factor:.2g}'))} of"
    return f"has values about {size} their usual size: are they in other units?"


def of_finding(finding: Finding, column: int, reference: Reference, tally: Tally, figures: Figures) -> str:
    """`tally` and `figures` are the batch's, of the column at that position."""
    profile, (_, aspect, at, value, usual) = reference.profiles[column], finding
    if aspect == "missing":
        return of_missing(value, usual)
    if aspect == "new":
        return of_new_values(profile, tally)
    if aspect == "share":
        spelled = profile.spell(profile.known[reference.common[at][1]])
        return "is {} in {} of rows, against {} in the reference".format(
            spelled, *told_apart(value, usual, percent, 100, "%")
        )
    if aspect == "wording":
        return "is worded unlike the reference: its letters, digits and signs come in another mix"
    is_text, is_more = profile.kind == "text", value > usual
    if aspect == "spread" and _has_only_moved(figures, reference, column):
        aspect, is_more = "level", bool(figures.mean > reference.typical[column].mean)
    if aspect == "spread":
        ends = f"{figures.low:.4g} to {figures.high:.4g}"
        return f"varies {'more' if is_more else 'less'}{' in length' * is_text} than usual, from {ends}"
    if aspect == "level":
        word = (("shorter", "longer") if is_text else ("lower", "higher"))[is_more]
        mean, typical = told_apart(figures.mean, reference.typical[column].mean, number)
        means = f"{mean}{' characters' * is_text}, against {typical}"
        return f"is {word} than usual, with a mean of {means} in a typical batch"
    own, other = sorted(reference.pairs[at], key=lambda each: each.column != column)
    where = (
        " in its length" * is_text if own.value is None else f" where it is {profile.spell(profile.known[own.value])}"
    )
    found, typical = told_apart(value, usual, "{:.2f}".format)
    return f"has a correlation of {found} with {_named(other, reference)}{where}, against {typical} as a rule"


def _has_only_moved(figures: Figures, reference: Reference, column: int) -> bool:
    """The spread of a batch's ranks also changes when it moves, whole, into a tail of the reference."""
    usual = reference.typical[column]
    widths = figures.high - figures.low, usual.high - usual.low
    is_ordinary = reference.least[column].mean <= figures.mean <= reference.most[column].mean
    return not is_ordinary and max(widths) < _LIKE_WIDTH * min(widths)


def _named(variable: Variable, reference: Reference) -> str:
    profile = reference.profiles[variable.column]
    if variable.value is None:
        return f"{'the length of ' * (profile.kind == 'text')}{profile.name}"
    return f"{profile.name} = {profile.spell(profile.known[variable.value])}"

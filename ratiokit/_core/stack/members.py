"""The stack's members, fitted to one set of rows under one loss."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ratiokit._core.bases import Basis, Beside, Chain, Quadratic, pairs, plus, projected, taken
from ratiokit._core.floats import TINY
from ratiokit._core.folds import assign_folds
from ratiokit._core.held_out import CrossFit, cross_fit, splits_of
from ratiokit._core.indicators import Levels, categories_among
from ratiokit._core.kernels import KernelBasis, median_distance
from ratiokit._core.losses import LogisticLoss, SquaredLoss, StackLoss, part_of
from ratiokit._core.newton import tuned_fit
from ratiokit._core.progress import report
from ratiokit._core.ranks import Binner, NormalScores, Ranker, rank_basis
from ratiokit._core.ridge import RidgePath
from ratiokit._core.samples import design_effects, draw, drawn_centers, first_distinct, group_sums
from ratiokit._core.scaling import clip, two_valued
from ratiokit._core.selection import Trial, best_of, while_improving
from ratiokit._core.types import Array
from .blending import Member
from .models import Examples, Learner, boosted_trees, multinomial, network

_MIN_ROWS = 30  # of each of the two commonest classes, or in all, for the members that are held out by folds
_FOLDS = 3  # each costs a fit
_TUNING_ROWS, _REFITTED = 6000, np.array([1, 4])  # that choose a kernel; and divisors of its penalty, for all rows
_CENTERS = 300  # the most that a kernel member takes
_SHALLOW_BINS, _DEEP_BINS = 100, 254  # the latter is all that scikit-learn's trees take
# Few, shallow and firmly penalised trees, where the kernels supply what is smooth; and many deep ones, for long tables.
_SHALLOW = {"learning_rate": 0.3, "max_iter": 60, "max_depth": 3, "min_samples_leaf": 10, "n_iter_no_change": 3}
_DEEP = {"learning_rate": 0.2, "max_iter": 500, "max_leaf_nodes": 10, "n_iter_no_change": 10}
_BOOSTING = {"l2_regularization": 5.0, "max_bins": 255}
_BUNDLED, _BUNDLED_CELLS = 4, 100_000  # indicators of a category, and rows × indicators, from which that pays
_FOREST = {"n_estimators": 40, "min_samples_leaf": 3}  # a row is out of the bag of about 15
_FOREST_COLUMNS = 100  # that are tried at a split, whose cost is by the column
_LEAST_PROBABILITY = 0.1  # of a class's share, which a forest's vote is raised by
_WAVES = 6  # functions of a column's rank, in the additive member
_AXES, _AXIS_ROWS = 30, 4000  # leading principal axes, and the rows that place them
# Nats that choosing a width, and stopping early, gain on the held-out rows that made the choice.
KERNEL_OPTIMISM, _STOPPING_OPTIMISM = 1.0, 5.0
# Penalties on the summed log-loss, for features of unit scale: precisions of a Gaussian prior.
_PRECISIONS = 4.0 ** np.arange(4, -5, -1)
_RIDGES = np.logspace(-7, 1, 17)  # of the squared loss, whose noise may be of any size


@dataclass(frozen=True)
class _Mean:
    models: list[Basis]

    def __call__(self, rows: Array) -> Array:
        return np.mean([model(rows) for model in self.models], axis=0)


class MemberFitter:
    """Fits members to standardised rows, and holds what they have in common.

    `probabilities` are the rows' own, of being a kernel's centre. Every member holds any `groups` out whole.
    """

    def __init__(
        self,
        rows: Array,
        loss: StackLoss,
        rng: np.random.Generator,
        probabilities: Array | None = None,
        groups: Array | None = None,
    ) -> None:
        report(f"Fitting models to {len(rows):,} rows")
        self.rows, self.loss, self.every = rows, loss, np.arange(rows.shape[1])
        self.two_valued = two_valued(rows)
        self._scorer = NormalScores(Ranker.fit(rows), self.two_valued)
        self.ranks = self._scorer.ranker(rows)
        self.scores = self._scorer(rows, self.ranks)
        # Drawn here once, so that members can be fitted on threads in any order.
        self._unit, y, weights = loss.observed()
        # Each example holds its row's position, in place of the features.
        self.examples = Examples(self._unit, weights=weights, y=y, n_classes=loss.n_classes)
        self._centers = drawn_centers(
            self.scores, _CENTERS, rng, np.bincount(self._unit, weights) if probabilities is None else probabilities
        )
        strata = np.bincount(self._unit, y) / np.bincount(self._unit) if loss.n_classes else None
        self.can_fold = (np.sort(np.bincount(y))[-2] if loss.n_classes else len(y)) >= _MIN_ROWS
        self._folds = assign_folds(len(rows), min(_FOLDS, len(rows)), rng, strata, groups)
        self.can_fold &= len(self._folds) > 1
        self.groups, self.design_effect = groups, 1.0  # by which a choice made on held-out rows flatters them more
        if groups is not None:
            shares = np.bincount(self._unit, weights, len(rows)) / weights.sum()
            self.design_effect = float(design_effects(self.scores, shares, groups).mean())
        self.seed = int(rng.integers(2**32))

    def linear(self, columns: Array) -> Member:
        return self._on_basis("linear", columns, Quadratic(np.arange(0), pairs(np.arange(0))))

    def quadratic(self, columns: Array, interacting: Array) -> Member:
        """Columns and their squares, and the products among those of them that are `interacting`."""
        basis = Quadratic(
            np.flatnonzero(~self.two_valued[columns]), pairs(np.flatnonzero(np.isin(columns, interacting)))
        )
        return self._on_basis("quadratic" if basis.pairs.size else "squares", columns, basis)

    def additive(self, columns: Array) -> Member:
        """A smooth curve for each column."""
        curved = np.flatnonzero(~self.two_valued[columns])
        if not len(curved):
            return self.linear(columns)
        waves = Chain(taken(curved), self._scorer.ranker.select(columns[curved]), _fading_waves)
        return self._on_basis("additive", columns, Beside(clip, waves))

    def kernel(self, columns: Array, widths: list[float], n_centers: int) -> Member:
        """Kernels at the best of `widths`, in median distances, tried from the widest down."""
        centers = first_distinct(self._centers[:, columns], n_centers)
        model, held_out = self.on_kernels(self.scores[:, columns], centers, widths)
        return Member(
            "kernel",
            columns,
            Chain(self._scorer.select(columns), model),
            held_out,
            KERNEL_OPTIMISM * self.design_effect,
        )

    def trees(self, columns: Array) -> Member:
        return self._boosted("trees", _SHALLOW, columns, _SHALLOW_BINS, None)

    def deep_trees(self, columns: Array, further: Examples | None) -> Member:
        return self._boosted("deep trees", _DEEP, columns, _DEEP_BINS, further)

    def network(self, columns: Array, further: Examples | None) -> Member:
        return self._stopped("network", network, columns, self._scorer.select(columns), further)

    def forest(self, columns: Array) -> Member:
        """Extremely randomised trees, held out by their bags or, with groups, by folds.

        They take no weights, which would put a heavy row in every bag.
        """
        from sklearn.ensemble import ExtraTreesRegressor  # a slow import

        examples, rows = self.examples, self.ranks[:, columns]
        weights, y = np.bincount(self._unit, examples.weights), examples.y
        outputs: Basis = np.asarray
        if examples.n_classes:
            y = group_sums(np.eye(examples.n_classes)[y], self._unit, len(rows), examples.weights) / weights[:, None]
            outputs = partial(_log_ratios, y.mean(axis=0))

        def fit(at: Array) -> Any:
            model = ExtraTreesRegressor(
                **_FOREST,
                max_features=min(len(columns), _FOREST_COLUMNS),
                bootstrap=True,
                oob_score=self.groups is None,
                random_state=self.seed,
            )
            return model.fit(rows[at], y[at])

        ranker = self._scorer.ranker.select(columns)
        if self.groups is None:
            model = fit(np.arange(len(rows)))
            return Member("forest", columns, Chain(ranker, model.predict, outputs), outputs(model.oob_prediction_))
        fits: CrossFit[Basis] = cross_fit(
            np.arange(len(rows)), splits_of(self._folds), lambda at, _: Chain(fit(at).predict, outputs)
        )
        return Member("forest", columns, Chain(ranker, _Mean(fits.models)), fits.held_out(rows))

    def on_axes(self, rng: np.random.Generator) -> "tuple[Basis, MemberFitter] | None":
        """The leading principal axes, and a fitter on them, if they hold most of many columns' variance."""
        indicators = np.flatnonzero(self.two_valued)
        # A category counts once: its levels' axes are only its commonest levels again.
        if (
            len(self.every) <= _AXES
            or len(self.every) - len(indicators) + len(categories_among(self.rows, indicators)) <= _AXES
        ):
            return None
        rows = clip(self.rows[draw(len(self.rows), _AXIS_ROWS, rng)])
        _, spreads, axes = randomized_svd(rows - rows.mean(axis=0), _AXES, random_state=self.seed)
        shares = spreads**2 / (len(rows) * rows.var(axis=0).sum() + TINY)
        kept = shares > 1 / len(self.every)  # more than a single column has
        if shares[kept].sum() < 0.5:
            return None
        basis = Chain(clip, projected(axes[kept].T / spreads[kept] * len(rows) ** 0.5))
        return basis, MemberFitter(basis(self.rows), self.loss, rng, groups=self.groups)

    def on_kernels(self, rows: Array, centers: Array, widths: list[float]) -> tuple[Basis, Array]:
        """On a long table, a part of the rows chooses the width, and about the penalty."""
        yardstick, step = median_distance(centers), len(rows) // _TUNING_ROWS
        at = slice(None, None, step if step > 1 and self.groups is None else None)
        loss = part_of(self.loss, at) if at.step and self.loss.n_classes <= 2 else self.loss
        tuning = rows if loss is self.loss else rows[at]

        def trials() -> Iterator[Trial[tuple[Basis, Basis, Array]]]:
            precision = _PRECISIONS[3]
            for width in widths:
                basis = KernelBasis.on(centers, width * yardstick)
                # A narrower kernel's best penalty is seldom much stronger than a wider one's.
                best = self._linear_fit(basis(tuning), _PRECISIONS[16 * precision >= _PRECISIONS][:7], loss)
                precision = min(precision, best.regularization)
                yield Trial(width, best.regularization, best.loss, (basis, *best.model))

        best = best_of(while_improving(trials()))
        basis, model, held_out = best.model
        if tuning is not rows:
            model, held_out = self._linear_fit(basis(rows), best.regularization / _REFITTED).model
        return Chain(basis, model), held_out

    def _on_basis(self, name: str, columns: Array, basis: Basis) -> Member:
        model, held_out = self._linear_fit(basis(self.rows[:, columns]), _PRECISIONS[:7]).model
        return Member(name, columns, Chain(basis, model), held_out)

    def _linear_fit(
        self, features: Array, precisions: Array, loss: StackLoss | None = None
    ) -> Trial[tuple[Basis, Array]]:
        """A linear model at its best penalty, and its held-out values: left out one by one, where that is cheap."""
        loss, precision = loss or self.loss, np.inf
        model: Basis
        if isinstance(loss, LogisticLoss):
            best = tuned_fit(features, loss, loss.size, precisions, groups=self.groups)
            model, held_out, precision = best.model, best.model.held_out, best.regularization
        elif isinstance(loss, SquaredLoss):
            path = RidgePath(features.astype(float), loss.shares, groups=self.groups)
            intercept, theta = path.solve(loss.y, penalty := path.best_penalty(loss.y, _RIDGES))
            model, held_out = Chain(projected(theta), plus(intercept)), path.held_out(loss.y, penalty)
        else:
            model, held_out = self._by_folds(multinomial, features)
        return Trial(np.nan, precision, loss(held_out), (model, held_out))

    def _boosted(
        self, name: str, options: dict[str, Any], columns: Array, n_bins: int, further: Examples | None
    ) -> Member:
        """A tree's cost is by the column, so on long tables a category's many indicators are made one column again."""
        rows, indicators = self.rows[:, columns], np.flatnonzero(self.two_valued[columns])
        is_costly = len(indicators) * (len(rows) + len(further or ())) >= _BUNDLED_CELLS
        bundles = (
            [each[:_DEEP_BINS] for each in categories_among(rows, indicators) if len(each) >= _BUNDLED]
            if is_costly
            else []
        )
        others = np.setdiff1d(np.arange(len(columns)), np.concatenate([[], *bundles]))
        binned = [Chain(taken(others), Binner.fit(rows[:, others], n_bins))] if len(others) else []
        learner = partial(
            boosted_trees, options | _BOOSTING | {"categorical_features": list(range(len(bundles))) or None}
        )
        return self._stopped(
            name, learner, columns, Beside(*(Levels.of(rows, bundle) for bundle in bundles), *binned), further
        )

    def _stopped(self, name: str, learner: Learner, columns: Array, basis: Basis, further: Examples | None) -> Member:
        further = further and further.through(Chain(taken(columns), basis))
        model, held_out = self._by_folds(learner, basis(self.rows[:, columns]), further)
        return Member(
            name, columns, Chain(basis, model), held_out, _STOPPING_OPTIMISM * self.design_effect, is_slow=True
        )

    def _by_folds(self, learner: Learner, features: Array, further: Examples | None = None) -> tuple[Basis, Array]:
        """The mean of a fit without each fold, and its held-out values; or one fit, to enough `further` rows."""
        examples = replace(self.examples, rows=features[self._unit])
        is_enough = further is not None and (further.totals >= examples.totals / 2).all()
        folds = [np.ones(len(features), bool)] if is_enough else self._folds

        def fit(train: Examples, fold: Array) -> Basis:
            check = examples[fold[self._unit]]
            if examples.n_classes and not is_enough:  # every class must be known
                train += check[~np.isin(check.y, train.y)]
            if further is not None:
                train += further
            return train.as_output(learner(train, check if further is None else check.weighted_like(train)))

        fits = cross_fit(examples, [(~fold[self._unit], fold) for fold in folds], fit)
        return _Mean(fits.models), fits.held_out(features)


def _fading_waves(ranks: Array) -> Array:
    """The finer a wave, the more one penalty holds it back."""
    return (rank_basis(ranks, _WAVES) / np.arange(1, _WAVES + 1, dtype=np.float32)).reshape(len(ranks), -1)


def _log_ratios(shares: Array, probabilities: Array) -> Array:
    logs = np.log(probabilities / shares + _LEAST_PROBABILITY)
    return logs if len(shares) > 2 else logs[:, 1] - logs[:, 0]

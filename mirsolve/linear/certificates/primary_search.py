"""The certifying search on primaries: the leaves that need exact arithmetic. It ignores bounds on coefficients."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.clock import Clock
from mirsolve.linear.certificates import primary_tree
from mirsolve.linear.certificates.coordinates import CertifiedCoordinates
from mirsolve.linear.certificates.integers import as_integers, common_denominator, least_value, orthogonalise
from mirsolve.linear.certificates.primary_tree import (
    DEPTH,
    HINTED,
    MULTIPLIERS_USED,
    PHASE,
    PLAIN,
    USED,
    PrimaryPath,
    grow,
)
from mirsolve.linear.certificates.proof import ACTION, EXTRA, LINK, MOST_BYTES, Proof, Search, TooLargeError, with_room


class CertifyingPrimarySearch(Search):
    def __init__(self, coordinates: CertifiedCoordinates, goal: float, slack: float, clock: Clock) -> None:
        super().__init__(coordinates, goal, slack, clock, 1)
        a, costs, offsets, instances = coordinates.a, coordinates.costs, coordinates.offsets, coordinates.instances
        sizes, axes, power = np.diff(offsets), coordinates.axes, coordinates.power
        singletons = offsets[:-1][sizes == 1]
        depths = len(sizes) - len(singletons) + 1
        self._path = path = PrimaryPath(
            *(a, costs, offsets, instances, power, coordinates.error, len(singletons)),
            progress=np.array([0, primary_tree.TEST, 1, 0]),
            rows=np.append(singletons, np.zeros(depths, np.int64)),
            nodes=np.zeros(depths, np.int64),
            matrices=np.zeros((depths, axes + 1, axes)),
            paid=np.full(depths, costs[singletons].sum()),
            untried=np.zeros(depths, np.int64),
            options=np.zeros((depths, sizes.max()), np.int64),
            taken=sizes == 1,
            in_use=np.zeros(len(instances), bool),
            residuals=np.zeros(len(a)),
            leverages=np.zeros(len(a)),
            rises=np.zeros(len(a)),
            scratch=np.zeros((3, axes + 1, axes)),
        )
        path.in_use[instances[singletons] if len(instances) else []] = True
        path.matrices[0, :-1] = a[singletons].T @ a[singletons]
        path.matrices[0, 0, 0] += path.paid[0] * (power - 1)
        path.matrices[0, -1] = np.diag(path.matrices[0])
        self._multipliers = np.zeros(0)

    def steps(self) -> Iterator[None]:
        progress, n_bags = self._path.progress, len(self._path.taken)
        while self.cutoff > 0:
            self.make_room(progress[USED], 4096 + self._path.options.shape[1])
            self._multipliers = with_room(self._multipliers, progress[MULTIPLIERS_USED] + 16 * n_bags)
            if 8 * progress[MULTIPLIERS_USED] > MOST_BYTES / 2:
                raise TooLargeError
            event = grow(self._path, self.nodes, self.hints, self._multipliers, self.cutoff)
            if event == primary_tree.FINISHED:
                return
            if event != primary_tree.PAUSED:
                self._close_exactly(event == primary_tree.FULL)
            yield

    def proof(self) -> Proof:
        progress = self._path.progress
        return self._proof("primaries", progress[USED], self._multipliers[: progress[MULTIPLIERS_USED]].copy())

    def _close_exactly(self, full: bool) -> None:
        """Close the path's last node if its exact bound allows. With all primaries chosen, the cutoff gives way."""
        path, progress = self._path, self._path.progress
        node, rows = self.nodes[path.nodes[progress[DEPTH]]], path.rows[: path.singletons + progress[DEPTH]]
        bounds = {node[ACTION]: self._exact_bound(rows, node[ACTION] == HINTED)}
        if bounds[node[ACTION]] < self.cutoff and path.power == 1:
            node[LINK], self.hints[path.nodes[progress[DEPTH]]] = progress[MULTIPLIERS_USED], self.slack / 64
            self._multipliers[node[LINK] :][: len(rows)] = self._best_multipliers(rows)
            bounds[HINTED] = self._exact_bound(rows, True)
        if full and PLAIN not in bounds and bounds[HINTED] < self.cutoff:
            bounds[PLAIN] = self._exact_bound(rows, False)
        node[ACTION] = action = max(bounds, key=bounds.__getitem__)
        if full and bounds[action] < self.cutoff:
            self.note(bounds[action])
        if bounds[action] >= self.cutoff:
            progress[PHASE] = primary_tree.ADVANCE
            progress[MULTIPLIERS_USED] += len(rows) * (path.power == 1 and action == HINTED)

    def _best_multipliers(self, rows: Ints) -> Floats:
        """The dual solution of these rows' L1 fit. Their columns are made orthogonal first, and exactly so."""
        from scipy.optimize import linprog

        weights = as_integers(self.coordinates.rows.weights[self.coordinates.chosen[rows]])[0]
        table, axes = self.coordinates.plain[rows, ::-1] * weights[:, None], self.coordinates.axes
        columns = orthogonalise(table.T @ table, axes - 1)[:, axes:] @ table.T
        scaled = (columns / np.maximum(np.abs(columns).max(axis=1, keepdims=True), 1)).astype(np.float64)
        best = linprog(-scaled[-1], A_eq=scaled[:-1], b_eq=np.zeros(axes - 1), bounds=(-1, 1)).x
        return np.zeros(len(rows)) if best is None else best.clip(-1, 1)

    def _exact_bound(self, rows: Ints, hinted: bool) -> float:
        """A little less than the checker will find, in the units of the cutoff."""
        path, coordinates, factors = self._path, self.coordinates, np.ones(len(rows))
        below_root = path.nodes[1 : path.progress[DEPTH] + 1]
        if hinted and path.power == 2:
            penalties = self.hints[below_root, 0]
            own, rivals = rows[path.singletons :][penalties > 0], self.nodes[below_root, EXTRA][penalties > 0]
            rows = np.concatenate([rows, own, rivals])
            factors = np.concatenate([factors, penalties[penalties > 0], -penalties[penalties > 0]])
        plain, numbers = coordinates.plain[rows], coordinates.chosen[rows]
        weights = _fractions(factors) * _fractions(coordinates.rows.weights[numbers])
        costs = weights @ _fractions(coordinates.rows.costs[numbers]) if coordinates.costs.any() else 0
        squares = weights if path.power == 2 else weights**2
        if hinted and path.power == 1:
            share = Fraction(float(self.hints[path.nodes[path.progress[DEPTH]], 0]))
            multipliers = self._multipliers[path.progress[MULTIPLIERS_USED] :][: len(rows)]
            whole, denominator = common_denominator(list(weights * _fractions(multipliers)))
            plain = np.vstack([plain, whole @ plain])
            squares = np.array([*(share * squares), (1 - share) / denominator**2])
        whole, denominator = common_denominator([*squares, Fraction(0)])
        gram = plain.T * whole[:-1] @ plain
        common = math.gcd(*gram.flat) or 1
        least, unit = least_value(gram // common), Fraction(coordinates.unit)
        if least is None:
            return 0.0
        least *= Fraction(common, denominator * coordinates.denominator**2) / unit**2
        bound = (
            least + costs / unit**2
            if path.power == 2
            else Fraction(math.sqrt(min(least, Fraction(10**200)))) + costs / unit
        )
        return float(min(max(bound, Fraction(0)), Fraction(10**100))) * (1 - 1e-14)


def _fractions(values: Floats) -> np.ndarray:
    return np.array([Fraction(value) for value in values.tolist()], object)

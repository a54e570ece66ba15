"""Consistency as a mixed-integer program: with s = |t|^2, every squared distance is linear in (t, s).

The program keeps only linear consequences of s = |t|^2. So its infeasibility proves that no point is consistent, while
a solution is only a candidate. formulations/target-point.md has the mathematics.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mirsolve.base.arrays import Floats, Ints, bag_of_rows, cheapest_rows
from mirsolve.data.problem import Problem
from mirsolve.engine.milp.program import Program, RowSet, stacked
from mirsolve.targets.links import ROUNDING, Link
from mirsolve.targets.model import SMALLEST_DISTANCE, central_point

# Rows widen by ten times a back end's feasibility tolerance, and by the share ROUNDING of their own terms.
ROW_SLACK = 1e-6
FIRST_TANGENTS = 9


class LiftedBox(NamedTuple):
    """Bounds on (t, s). The region is empty if any two cross."""

    low: Floats
    high: Floats

    def split(self, t: Floats) -> list["LiftedBox"]:
        """Two parts, cut across the axis along which the secant most overstates |t|^2."""
        low, high = self.low[:-1], self.high[:-1]
        axis = int(((t - low) * (high - t)).argmax())
        lower_top, upper_bottom = self.high.copy(), self.low.copy()
        lower_top[axis] = upper_bottom[axis] = (t[axis] + (low[axis] + high[axis]) / 2) / 2
        return [LiftedBox(self.low, lower_top), LiftedBox(upper_bottom, self.high)]


def _rows_in_reach(problem: Problem, outer: Floats) -> Ints:
    """The rows that can be nearest to a consistent point, and at least one a bag. Fill values would swamp the rest.

    No other row can be chosen, and leaving out its demand that the point keep away only relaxes the program.
    """
    features, starts = problem.features, problem.offsets[:-1]
    low = np.nextafter((np.minimum.reduceat(features, starts) - outer[:, None]).max(axis=0), -np.inf)
    high = np.nextafter((np.maximum.reduceat(features, starts) + outer[:, None]).min(axis=0), np.inf)
    gaps = np.linalg.norm(features - features.clip(low, high), axis=1)
    return np.union1d(np.flatnonzero(gaps <= 2 * np.repeat(outer, problem.sizes)), cheapest_rows(gaps, problem.offsets))


class Lifting:
    """Points count from the features' medians, which keeps sparse data sparse, in units of the instances' spread."""

    def __init__(self, problem: Problem, link: Link, tolerance: float) -> None:
        inner, outer = link.shells(problem.labels, tolerance)
        rows = _rows_in_reach(problem, outer + SMALLEST_DISTANCE)
        self._origin = central_point(problem.features[rows])
        instances = problem.features[rows] - self._origin
        self._unit = float(np.linalg.norm(instances)) / np.sqrt(len(rows)) or 1.0
        instances /= self._unit
        self._instances, self._starts = sparse.csr_array(instances), np.searchsorted(rows, problem.offsets[:-1])
        self._bag = bag_of_rows(problem.offsets)[rows]
        self._squares = np.einsum("ij,ij->i", instances, instances)
        self._inner, self._outer = inner / self._unit, outer / self._unit
        self._touching: list[Floats] = []
        self.root = self._root(instances)

    def restore(self, t: Floats) -> Floats:
        return self._origin + self._unit * t

    def add_tangent(self, point: Floats) -> None:
        """From now on, cut off what lies under the paraboloid at this point."""
        self._touching.append((point - self._origin) / self._unit)

    def program(self, region: LiftedBox, grain: float) -> Program:
        """Columns: (t, s, q) stretched to [-1, 1], a binary for each instance, and a cost that is fixed at 0.

        q stands for the squares of t, and is there only once tangents are. `grain` sets how fine CP-SAT's grid is.
        """
        low, high = region.low[:-1], region.high[:-1]
        top = np.maximum(low**2, high**2) if self._touching else np.empty(0)
        middle = np.append(region.high + region.low, top) / 2
        half = np.append(region.high - region.low, top) / 2
        count, width = len(self._bag), len(middle)

        def stretched(matrix: sparse.sparray, constants: Floats) -> tuple[sparse.csr_array, Floats, Floats]:
            """The rows matrix @ (t, s, q) + constants in the program's columns, and their slack."""
            matrix = stacked([RowSet.of(matrix, 0.0)], width).matrix
            sizes = abs(matrix) @ (np.abs(middle) + half) + np.abs(constants)
            return matrix @ sparse.diags_array(half), matrix @ middle + constants, ROW_SLACK + ROUNDING * sizes

        lifted = sparse.hstack([-2 * self._instances, np.ones((count, 1))])
        distances, at_middle, slack = stretched(lifted, self._squares)
        floor, ceiling = self._inner[self._bag] ** 2 - slack, self._outer[self._bag] ** 2 + slack
        greatest = at_middle + abs(distances).sum(axis=1)
        ceiling = np.minimum(ceiling, greatest + slack)
        switches = np.maximum(greatest - ceiling, 0.0)
        membership = sparse.csr_array((np.ones(count), (self._bag, width + np.arange(count))))
        families = [
            RowSet.of(distances, floor - at_middle),
            RowSet.of(
                sparse.hstack([distances, sparse.diags_array(switches)]), -np.inf, ceiling + switches - at_middle
            ),
            RowSet.of(membership, 1.0, 1.0),
        ]
        for cuts in self._cuts(low, high, secant=region is not self.root):
            matrix, at_middle, slack = stretched(*cuts)
            families.append(RowSet.of(matrix, -at_middle - slack))

        columns = np.arange(width + count + 1)
        return Program(
            stacked(families, len(columns)),
            lower=np.where(columns < width, -1.0, 0.0),
            upper=np.where(columns < width + count, 1.0, 0.0),
            integer=columns >= width,
            choices=columns[width:-1],
            errors=columns[-1:],
            positions=columns[:width],
            objective=columns[-1:],
            unit=grain,
        )

    def _cuts(self, low: Floats, high: Floats, secant: bool) -> Iterator[tuple[sparse.sparray, Floats]]:
        """Rows matrix @ (t, s, q) + constants >= 0 that hold all over the paraboloid within the bounds on t."""
        size = len(low)
        if secant:
            yield sparse.csr_array([np.append(low + high, -1.0)]), np.array([-low @ high])
        if not self._touching:
            return
        yield sparse.csr_array([np.repeat([0.0, 1.0, -1.0], [size, 1, size])]), np.zeros(1)
        # A tangent to each square alone, q >= 2 a t - a^2, cuts off far more than one to their sum.
        for a in [*np.linspace(low, high, FIRST_TANGENTS), *self._touching]:
            yield sparse.hstack([sparse.diags_array(-2 * a), np.zeros((size, 1)), sparse.eye_array(size)]), a**2

    def _root(self, instances: Floats) -> LiftedBox:
        """The target lies in a shell around some instance of every bag, and inside no instance's inner sphere."""
        lengths, inner, outer = np.sqrt(self._squares), self._inner[self._bag], self._outer[self._bag]
        nearest = max(np.minimum.reduceat(lengths - outer, self._starts).max(), (inner - lengths).max(), 0.0)
        farthest = np.maximum.reduceat(lengths + outer, self._starts).min()
        low = (np.minimum.reduceat(instances, self._starts) - self._outer[:, None]).max(axis=0)
        high = (np.maximum.reduceat(instances, self._starts) + self._outer[:, None]).min(axis=0)
        slack = ROW_SLACK + ROUNDING * farthest**2
        return LiftedBox(np.append(low, nearest**2) - slack, np.append(high, farthest**2) + slack)

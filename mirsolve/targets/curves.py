"""Fitting a link to given distances: a stated link's scale, or a monotone spline."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.optimize import isotonic_regression, nnls

from mirsolve.base.arrays import LARGEST_VALUE, Floats
from mirsolve.targets.links import Link
from mirsolve.targets.search import finite_distances

DEGREE = 3
MOST_PIECES = 16
SAVED_KNOTS = 400


class Curve(NamedTuple):
    """A fitted link. At each distance: its slope, its residual, and in `freedoms` how its own parameters move it."""

    link: Link | BSpline
    residuals: Floats
    slopes: Floats
    freedoms: Floats


def fit_curve(name: str, distances: Floats, labels: Floats) -> Curve:
    return _fit_spline(distances, labels) if name == "monotone" else _fit_scale(name, distances, labels)


def as_link(curve: Curve, distances: Floats, labels: Floats, tolerance: float) -> Link:
    """The curve in the form that results store. Labels that are in the order of the distances are followed exactly."""
    if isinstance(curve.link, Link):
        return curve.link
    places, group, counts = np.unique(distances, return_inverse=True, return_counts=True)
    rising = curve.link.c[-1] > curve.link.c[0]
    values = isotonic_regression(np.bincount(group, labels) / counts, weights=counts, increasing=rising).x
    if np.abs(values[group] - labels).max() > tolerance:
        places = np.unique(np.quantile(distances, np.linspace(0, 1, SAVED_KNOTS)))
        values = (np.maximum if rising else np.minimum).accumulate(curve.link(places))
    return Link("monotone", knots=tuple(zip(places.tolist(), values.tolist(), strict=True)))


def _fit_scale(name: str, distances: Floats, labels: Floats) -> Curve:
    """Gauss-Newton steps on the scale's logarithm, from the scale at which the mean distance gives the mean label."""
    typical = finite_distances(Link(name), labels.mean(keepdims=True))[0]
    scale = distances.mean() / typical if typical > 0 and distances.any() else 1.0
    for _ in range(20):
        link = Link(name, np.clip(scale, 1 / LARGEST_VALUE, LARGEST_VALUE))
        residuals, slopes = labels - link(distances), link.slopes(distances)
        freedom = -slopes * distances
        step = np.clip(freedom @ residuals / (freedom @ freedom or 1.0), -1, 1)
        if abs(step) < 1e-12:
            break
        scale *= np.exp(step)
    return Curve(link, residuals, slopes, freedom[:, None])


def _fit_spline(distances: Floats, labels: Floats) -> Curve:
    """A spline is monotone if its coefficients are, so their steps are fitted as numbers of one sign."""
    pieces = min(round(len(labels) ** 0.5 / 3) or 1, MOST_PIECES)
    breaks = np.unique(np.quantile(distances, np.linspace(0, 1, pieces + 1)))
    if len(breaks) == 1:
        breaks = np.append(breaks, 2 * breaks[0] + 1)
    knots = np.pad(breaks, DEGREE, mode="edge")
    basis = BSpline.design_matrix(distances, knots, DEGREE).toarray()
    ramps = np.cumsum(basis[:, :0:-1], axis=1)[:, ::-1]
    centred, mean = ramps - ramps.mean(axis=0), labels.mean()
    sign = 1.0 if (distances - distances.mean()) @ labels > 0 else -1.0
    steps = sign * nnls(centred, sign * (labels - mean), maxiter=100 * len(knots))[0]
    spline = BSpline(knots, mean - ramps.mean(axis=0) @ steps + np.append(0.0, np.cumsum(steps)), DEGREE)
    freedoms = np.column_stack([np.ones(len(labels)), centred[:, steps != 0]])
    return Curve(spline, labels - basis @ spline.c, spline(distances, 1), freedoms)

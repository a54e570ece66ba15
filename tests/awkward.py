"""Seeded planted problems whose columns are as awkward as those of real tables."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mirsolve import Problem
from mirsolve.data.problem import Truth


class Columns(NamedTuple):
    values: list  # As a file holds them.
    coefficients: list
    # The same without what is only rounding, which exact arithmetic would otherwise fit with coefficients of 1e16.
    meant: list | None = None


def _some(random, count, share):
    """A mask with at least one row."""
    mask = random.random(count) < share
    mask[random.integers(count)] = True
    return mask


def _written(values, digits):
    return np.array([float(f"{value:.{digits}g}") for value in values])


def columns_of(kind, random, count):
    normal, other, effect = (
        random.normal(size=count),
        random.normal(size=count),
        random.choice([-1, 1]) * random.uniform(0.5, 2),
    )
    cents, more_cents = random.integers(100, 10_000, size=(2, count)) / 100
    match kind:
        case "computed total":
            return Columns([cents, more_cents, cents + more_cents], [effect / 30, 0.0, 0.02], [cents, more_cents])
        case "constant total":
            part, raised = random.integers(1, 30, size=count) / 100, _some(random, count, random.choice([0.01, 0.2]))
            return Columns([np.where(raised, 1.0, part + (0.3 - part))], [5 * effect], [np.where(raised, 1.0, 0.3)])
        case "unit price":
            quantity, price = random.integers(1, 50, size=count), np.where(_some(random, count, 0.1), 2.49, 1.99)
            return Columns([np.round(quantity * price, 2) / quantity], [8 * effect], [price])
        case "only rounding":
            return Columns([np.where(normal > 0, 0.3, 0.1 + 0.2), other], [0.0, effect], [np.full(count, 0.3), other])
        case "balance":
            paid = np.where(_some(random, count, 0.15), more_cents, (cents / 3 + 0.1) * 3 - 0.3)
            return Columns([cents - paid, cents], [effect / 30, 0.03])
        case "p-values":
            return Columns([10.0 ** -(random.choice([10, 40, 250]) * random.random(count) ** 0.7)], [5 * effect])
        case "kernel":
            return Columns([np.exp(-((4 * normal) ** 2))], [4 * effect])
        case "softmax":
            odds = np.exp(random.choice([10, 40]) * normal)
            return Columns([odds / (1 + odds)], [3 * effect], [np.where(odds > 1e9, 1.0, odds / (1 + odds))])
        case "tiny values":
            return Columns([np.where(_some(random, count, 0.1), random.random(count), 1e-20 * cents)], [3 * effect])
        case "fill values" | "missing code":
            code = random.choice([1e20, 9.96921e36, -3.4e38] if kind == "fill values" else [-9999.0, 999999.0])
            scale = random.choice([0.01, 1.0])
            return Columns(
                [np.where(_some(random, count, random.choice([0.0, 0.03])), code, scale * normal)], [effect / scale]
            )
        case "timestamps":
            unit = random.choice([1, 1000])
            return Columns([np.round((1.7e9 + 1e5 * normal) * unit)], [effect / 1e5 / unit])
        case "start, end and duration":
            start, duration = np.round(1.7e9 + 1e6 * normal, 3), np.round(60 * np.exp(other / 2), 3)
            return Columns([start, start + duration, duration], [1e-6, 0.0, effect / 30], [start, duration])
        case "years and their squares":
            years = random.integers(2005, 2025, size=count).astype(float)
            return Columns([years, years**2], [-effect * 4030 / 30, effect / 30])
        case "two units":
            digits = random.choice([8, 10, 15, 17])
            both = [cents, _written(cents / 2.54, digits)]
            return Columns(both, [effect / 30, 0.0], [cents] if digits >= 15 else None)
        case "levels":
            levels = random.choice(3, size=count, p=[0.7, 0.25, 0.05])
            return Columns([1.0 * (levels == level) for level in range(3)], [effect, -1.0, 0.5])
        case "rare indicator":
            return Columns([1.0 * _some(random, count, 0.02)], [3 * effect])
        case "heavy tail":
            return Columns([np.exp(3 * normal)], [effect / 20])
        case "extreme units":
            unit = 10.0 ** random.choice([-30, -9, 9, 30])
            return Columns([unit * normal], [effect / unit])
        case "counts":
            return Columns([random.poisson(1.0, size=count).astype(float)], [effect])
        case "single precision":
            return Columns([(1e4 + normal).astype(np.float32).astype(float)], [effect])
        case "strong feature":
            return Columns([normal], [effect * 10.0 ** random.choice([4, 7])])
    assert kind in ("gaussian", "arrival times"), kind
    return Columns([normal], [effect])


FEATURE_KINDS = (
    *("gaussian", "computed total", "constant total", "unit price", "only rounding", "balance", "p-values", "kernel"),
    *("softmax", "tiny values", "fill values", "missing code", "timestamps", "start, end and duration"),
    *("years and their squares", "two units", "levels", "rare indicator", "heavy tail", "extreme units", "counts"),
    *("single precision", "strong feature", "arrival times"),
)
LABEL_KINDS = ("plain", "offset", "tiny", "huge", "rounded", "outlier", "faint noise", "no noise")


class Awkward(NamedTuple):
    problem: Problem  # With the planted solution as its truth.
    meant: Problem  # For the oracle.


def awkward_problem(seed, kinds, label_kind="plain", bags=20, size=3, shared=False):
    """With `shared`, some decoys are other bags' primaries, so that injectivity binds."""
    random = np.random.default_rng(seed)
    count = bags * size
    parts = [columns_of(kind, random, count) for kind in kinds]
    values = np.column_stack([column for part in parts for column in part.values])
    meant = np.column_stack([column for part in parts for column in part.meant or part.values])
    coefficients = np.concatenate([part.coefficients for part in parts])
    members = np.arange(count).reshape(bags, size)
    # A fill value says nothing about the label, so its row is a decoy where the bag has another.
    filled = np.isin(values, [1e20, 9.96921e36, -3.4e38, -9999.0, 999999.0]).any(axis=1)
    members = np.take_along_axis(members, np.argsort(filled[members], axis=1, kind="stable"), axis=1)
    members = members[~filled[members[:, 0]]]
    bags = len(members)
    if shared and size > 1:
        others = (np.arange(bags) + random.integers(1, bags, size=bags)) % bags
        members[:, 1] = np.where(random.random(bags) < 0.5, members[others, 0], members[:, 1])
    if "arrival times" in kinds:
        # A bag's rows share nearly all of a strong feature.
        times = np.round(
            1.7e9 + np.repeat(1e7 * random.normal(size=count // size), size) + 5 * random.normal(size=count)
        )
        values, meant = np.column_stack([values, times]), np.column_stack([meant, times])
        coefficients = np.append(coefficients, 1.0)

    noise = {"faint noise": 1e-7, "no noise": 0.0}.get(label_kind, random.choice([0.03, 0.1]))
    intercept = 1.7e9 if label_kind == "offset" else random.normal()
    labels = values[members[:, 0]] @ coefficients + intercept + noise * random.normal(size=bags)
    unit = {"tiny": 1e-25, "huge": 1e25}.get(label_kind, 1.0)
    labels = np.round(labels, 1) if label_kind == "rounded" else labels * unit
    if label_kind == "outlier":
        labels[0] += 30.0
    order = np.argsort(random.random(members.shape), axis=1)
    members = np.take_along_axis(members, order, axis=1)
    problem, meant = (
        Problem.from_bags(list(table[members]), labels, instance_ids=members) for table in (values, meant)
    )
    truth = Truth(problem.offsets[:-1] + order.argmin(axis=1), coefficients * unit, intercept * unit)
    return Awkward(replace(problem, truth=truth), meant)


def random_terms(problem, random, loss, chosen=None):
    """The problem with some columns of the objective, and keywords for its other terms. The truth stays allowed."""
    names = ("cost", "weight", "known", "unmatched", "ridge", "bounds")
    chosen = [name for name in names if random.random() < 0.4] if chosen is None else chosen
    planted, truth, power = np.zeros(problem.n_rows, bool), problem.truth, 2 if loss == "l2" else 1
    planted[truth.primaries] = True
    residuals = problem.labels - problem.features[planted] @ truth.coefficients - truth.intercept
    typical, keywords = np.median(np.abs(residuals)) ** power, {}
    if "cost" in chosen:
        problem = replace(
            problem, costs=typical * random.choice([0.0, 1.0, 5.0], size=problem.n_rows) * random.random(problem.n_rows)
        )
    if "weight" in chosen:
        weights = random.choice([0.0, 0.1, 1.0, 1.0, 3.0, 50.0], size=problem.n_bags)
        problem = replace(problem, weights=np.append(1.0, weights[1:]))
    if "known" in chosen:
        problem = replace(problem, known=np.where(random.random(problem.n_rows) < 0.2, planted, -1))
    if "unmatched" in chosen:
        keywords["unmatched_cost"] = typical * random.choice([2.0, 4.0]) ** power
    if "ridge" in chosen and loss == "l2":
        keywords["ridge"] = typical * random.choice([0.01, 1.0]) / (truth.coefficients @ truth.coefficients)
    if "bounds" in chosen:
        keywords["bounds"] = {}
        for k in random.permutation(problem.n_features)[:2]:
            value, size = truth.coefficients[k], abs(truth.coefficients[k])
            ends = [
                (value, None),
                (None, value),
                (value - size, value + size / 100),
                (value, value),
                (None, 1e6 * size),
            ]
            keywords["bounds"][problem.feature_names[k]] = ends[random.integers(len(ends))]
    return problem, keywords

"""From a file or a recipe to a Problem, with its truth where that is known."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mirsolve.base.arrays import bag_of_rows
from mirsolve.base.errors import InputError
from mirsolve.benchmarking.instances import Instance, companions
from mirsolve.benchmarking.models import ModelAdapter
from mirsolve.data.objective import UNMATCHED
from mirsolve.data.problem import Problem, Truth
from mirsolve.generators.generate import generate


def load_instance(instance: Instance, model: ModelAdapter) -> Problem:
    if instance.problem is not None:
        return instance.problem
    if instance.current_digest() != instance.digest:
        raise InputError(f"{instance.name} changed after the batch began. Run the command again.")
    if instance.generator is None:
        return load_file(instance.files["data"], model, instance.reading)
    return generate(instance.generator, **{**instance.parameters, **instance.files})


def load_file(path: str | Path, model: ModelAdapter, reading: Mapping[str, Any]) -> Problem:
    """Read a problem, and the truth that `generate` saved beside it."""
    problem = model.read(path, reading)
    truth_file = companions(Path(path)).get("truth")
    if problem.truth is None and truth_file is not None:
        # The truth does not apply once the reading options have changed the bags, the ids or the features.
        with suppress(KeyError, TypeError, ValueError):
            return replace(problem, truth=_truth(problem, json.loads(Path(truth_file).read_bytes())))
    return problem


def _truth(problem: Problem, saved: dict[str, Any]) -> Truth:
    keys = zip(problem.bag_ids[bag_of_rows(problem.offsets)], map(str, problem.instance_names()), strict=True)
    rows = {key: row for row, key in enumerate(keys)}
    chosen = {str(entry["bag"]): entry["instance"] for entry in saved["assignment"]}
    primaries = np.array([UNMATCHED if chosen[bag] is None else rows[bag, str(chosen[bag])] for bag in problem.bag_ids])
    if set(saved.get("coefficients", ())) != set(problem.feature_names):
        return Truth(primaries)
    coefficients = np.array([saved["coefficients"][name] for name in problem.feature_names], np.float64)
    return Truth(primaries, coefficients, float(saved["intercept"]))

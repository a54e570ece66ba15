"""What `compare` and `bench` need to know of a model. Its solver loads on first use."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from mirsolve.base.errors import InputError
from mirsolve.data.options import Options
from mirsolve.linear.methods import METHODS
from mirsolve.targets.methods import METHODS as TARGET_METHODS
from mirsolve.targets.methods import STATED_LINKS

if TYPE_CHECKING:
    from mirsolve.data.problem import Problem
    from mirsolve.targets.links import Link

# The options that define the objective. Runs are compared only where these agree.
Goal = Mapping[str, Any]


class Model(Protocol):
    goal: ClassVar[Goal]
    exact: ClassVar[tuple[str, ...]]

    def methods(self) -> list[str]: ...

    def check(self, goal: Goal) -> None: ...

    def read(self, path: str | Path, reading: Mapping[str, Any]) -> Problem: ...

    def solve(self, problem: Problem, **options: Any) -> Any: ...

    def verify(self, problem: Problem, result: Any) -> list[str]: ...

    def exact_fit(self, problem: Problem, goal: Goal) -> float:
        """The objective that counts as zero."""

    def planted_objective(self, problem: Problem, goal: Goal) -> float | None:
        """The objective of the planted solution, if there is one and it is feasible."""

    def tiny_problem(self) -> Problem:
        """A problem to warm a method up on."""


class Linear:
    goal: ClassVar[Goal] = {name: getattr(Options, name) for name in ("loss", "injective", "intercept", "coef_bound")}
    exact: ClassVar[tuple[str, ...]] = ("auto", "bnb", "highs", "cpsat", "scip")

    def methods(self) -> list[str]:
        return list(METHODS)

    def check(self, goal: Goal) -> None:
        Options(**goal)

    def read(self, path: str | Path, reading: Mapping[str, Any]) -> Problem:
        from mirsolve.files import read

        return read(path, **reading)

    def solve(self, problem: Problem, **options: Any) -> Any:
        from mirsolve.linear.solve import solve

        return solve(problem, **options)

    def verify(self, problem: Problem, result: Any) -> list[str]:
        from mirsolve.engine.verification import verify

        return verify(problem, result)

    def exact_fit(self, problem: Problem, goal: Goal) -> float:
        return Options(**goal).allowed_gap(0.0, problem.label_scale)

    def planted_objective(self, problem: Problem, goal: Goal) -> float | None:
        truth, options = problem.truth, Options(**goal)
        if truth is None or truth.coefficients is None:
            return None
        if options.coef_bound is not None and abs(truth.coefficients).max() > options.coef_bound:
            return None
        if options.injective and len(set(problem.instance_codes()[truth.primaries])) < problem.n_bags:
            return None
        predictions = problem.features[truth.primaries] @ truth.coefficients + truth.intercept * options.intercept
        return float((abs(problem.labels - predictions) ** options.power).mean())

    def tiny_problem(self) -> Problem:
        from mirsolve.generators.generate import generate

        return generate("planted", bags=5, size=2, features=1)


class Target:
    goal: ClassVar[Goal] = {"link": "distance", "link_scale": 1.0, "learn_weights": False, "tolerance": None}
    exact: ClassVar[tuple[str, ...]] = tuple(name for name in TARGET_METHODS if name != "search")

    def methods(self) -> list[str]:
        return list(TARGET_METHODS)

    def check(self, goal: Goal) -> None:
        self._link(goal)

    def read(self, path: str | Path, reading: Mapping[str, Any]) -> Problem:
        from mirsolve.files.targets import read_target

        return read_target(path, **reading)

    def solve(self, problem: Problem, **options: Any) -> Any:
        from mirsolve.targets.solve import target

        if strays := set(options) - set(inspect.signature(target).parameters):
            raise InputError(f"Method {options['method']} has no setting {min(strays)!r}.")
        return target(problem, **options)

    def verify(self, problem: Problem, result: Any) -> list[str]:
        from mirsolve.targets.verification import verify_target

        return verify_target(problem, result)

    def exact_fit(self, problem: Problem, goal: Goal) -> float:
        return Options().allowed_gap(0.0, problem.label_scale)

    def planted_objective(self, problem: Problem, goal: Goal) -> float | None:
        from mirsolve.targets.model import evaluate

        if problem.truth is None or problem.truth.coefficients is None or goal["link"] not in STATED_LINKS:
            return None
        return evaluate(problem, self._link(goal), problem.truth.coefficients).loss

    def tiny_problem(self) -> Problem:
        from mirsolve.generators.generate import generate

        return generate("target", bags=5, size=2, features=2, noise=0.1)

    def _link(self, goal: Goal) -> Link:
        from mirsolve.targets.links import Link

        return Link(goal["link"], 1.0 if goal["link_scale"] == "learn" else goal["link_scale"])


MODELS: dict[str, Model] = {"linear": Linear(), "target": Target()}


def find_model(name: str) -> Model:
    if not isinstance(name, str) or name not in MODELS:
        raise InputError(f"Unknown model {name!r}. Choose from: {', '.join(MODELS)}.")
    return MODELS[name]


def default_methods(model: Model) -> list[str]:
    """Every installed method. The linear model's `auto` is left out, since it repeats others."""
    skipped = {"auto": isinstance(model, Linear), "scip": find_spec("pyscipopt") is None}
    return [name for name in model.methods() if not skipped.get(name)]

"""What `compare` and `bench` need to know of a model. Its solver loads on first use."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

from mirsolve.base.checks import require_choice, require_known
from mirsolve.base.errors import InputError
from mirsolve.linear.methods import METHODS, find_method
from mirsolve.targets.methods import METHODS as TARGET_METHODS
from mirsolve.targets.methods import STATED_LINKS

if TYPE_CHECKING:
    from mirsolve.data.problem import Problem
    from mirsolve.targets.links import Link

# The options that define the objective. Runs are compared only where these agree.
Goal = Mapping[str, Any]


class ModelAdapter(ABC):
    """`reader` and `solver` name functions. `tiny` is the recipe of a problem to warm a method up on."""

    goal: ClassVar[Goal]
    exact: ClassVar[tuple[str, ...]]
    reader: ClassVar[str]
    solver: ClassVar[str]
    tiny: ClassVar[Mapping[str, Any]]

    def read(self, path: str | Path, reading: Mapping[str, Any]) -> Problem:
        return resolve_name(self.reader)(path, **reading)

    def solve(self, problem: Problem, **options: Any) -> Any:
        return resolve_name(self.solver)(problem, **options)

    @abstractmethod
    def checked(self, goal: Goal) -> Goal:
        """The goal in one spelling, if it is valid."""

    @abstractmethod
    def default_methods(self, terms: Collection[str]) -> list[str]: ...

    @abstractmethod
    def require_method(self, name: str, terms: Collection[str]) -> None:
        """Refuse a method that is unknown, or that cannot honour one of these options and columns."""

    @abstractmethod
    def planted(self, problem: Problem, goal: Goal) -> tuple[float | None, bool]:
        """The objective of the planted solution, if there is a feasible one, and whether it is an exact fit."""


class Linear(ModelAdapter):
    # The defaults of Objective, which `--help` cannot wait to import.
    goal: ClassVar[Goal] = {
        "loss": "l2",
        "injective": False,
        "intercept": True,
        "coef_bound": None,
        "bounds": {},
        "base": {},
        "ridge": 0.0,
        "unmatched_cost": None,
    }
    exact = tuple(name for name, spec in METHODS.items() if spec.exact)
    reader = "mirsolve.files:read"
    solver = "mirsolve.linear.solve:solve"
    tiny: ClassVar = {"family": "planted", "bags": 5, "size": 2, "features": 1}

    def checked(self, goal: Goal) -> Goal:
        from mirsolve.data.objective import Objective

        return asdict(Objective(**goal))

    def default_methods(self, terms: Collection[str]) -> list[str]:
        """Those that are installed and able, except `auto`, which repeats others."""
        needed = METHODS["auto"].supports.intersection(terms)
        usable = {name: spec for name, spec in METHODS.items() if spec.extra is None or find_spec(spec.extra[1])}
        return [name for name, spec in usable.items() if name != "auto" and needed <= spec.supports]

    def require_method(self, name: str, terms: Collection[str]) -> None:
        find_method(name, terms)

    def planted(self, problem: Problem, goal: Goal) -> tuple[float | None, bool]:
        from mirsolve.data.objective import LinearModel, Objective

        truth, objective = problem.truth, Objective(**goal)
        if truth is None or truth.coefficients is None:
            return None, False
        model = LinearModel(truth.coefficients, truth.intercept * objective.intercept)
        if any(objective.violations(problem, model, truth.primaries)):
            return None, False
        answer = objective.evaluate(problem, model, truth.primaries)
        return answer.objective, answer.exact


class Target(ModelAdapter):
    goal: ClassVar[Goal] = {"link": "distance", "link_scale": 1.0, "learn_weights": False, "tolerance": None}
    exact = tuple(name for name in TARGET_METHODS if name != "search")
    reader = "mirsolve.files.targets:read_target"
    solver = "mirsolve.targets.solve:target"
    tiny: ClassVar = {"family": "target", "bags": 5, "size": 2, "features": 2, "noise": 0.1}

    def checked(self, goal: Goal) -> Goal:
        self._link(goal)
        return goal

    def default_methods(self, terms: Collection[str]) -> list[str]:
        return [name for name in TARGET_METHODS if name != "scip" or find_spec("pyscipopt")]

    def require_method(self, name: str, terms: Collection[str]) -> None:
        require_choice("method", name, TARGET_METHODS)
        if terms:
            raise InputError(f"The target model cannot honour --{min(terms)}. Use --model linear, or leave it out.")

    def solve(self, problem: Problem, **options: Any) -> Any:
        known = inspect.signature(resolve_name(self.solver)).parameters
        require_known(f"Method {options.get('method', 'auto')}", "setting", set(options) - set(known), ())
        return super().solve(problem, **options)

    def planted(self, problem: Problem, goal: Goal) -> tuple[float | None, bool]:
        from mirsolve.targets.model import evaluate, rounding_share

        if problem.truth is None or problem.truth.coefficients is None or goal["link"] not in STATED_LINKS:
            return None, False
        fit = evaluate(problem, self._link(goal), problem.truth.coefficients)
        return fit.loss, bool((abs(fit.residuals) <= rounding_share(problem.n_features) * abs(problem.labels)).all())

    def _link(self, goal: Goal) -> Link:
        from mirsolve.targets.links import Link

        return Link(goal["link"], 1.0 if goal["link_scale"] == "learn" else goal["link_scale"])


MODELS: dict[str, ModelAdapter] = {"linear": Linear(), "target": Target()}


def model_of(options: Mapping[str, Any]) -> str:
    require_choice("model", name := options.get("model", "linear"), MODELS)
    return name

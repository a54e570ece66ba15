"""What `compare` and `bench` need to know of a model. Its solver loads on first use."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

from mirsolve.base.checks import require_choice, require_known
from mirsolve.data.options import Options
from mirsolve.linear.methods import METHODS
from mirsolve.targets.methods import METHODS as TARGET_METHODS
from mirsolve.targets.methods import STATED_LINKS

if TYPE_CHECKING:
    from mirsolve.data.problem import Problem

# The options that define the objective. Runs are compared only where these agree.
Goal = Mapping[str, Any]


class ModelAdapter(ABC):
    """`reader`, `solver` and `verifier` name functions. `tiny` is the recipe of a problem to warm a method up on."""

    goal: ClassVar[Goal]
    methods: ClassVar[Mapping[str, Any]]
    exact: ClassVar[tuple[str, ...]]
    reader: ClassVar[str]
    solver: ClassVar[str]
    verifier: ClassVar[str]
    tiny: ClassVar[Mapping[str, Any]]

    def read(self, path: str | Path, reading: Mapping[str, Any]) -> Problem:
        return resolve_name(self.reader)(path, **reading)

    def solve(self, problem: Problem, **options: Any) -> Any:
        return resolve_name(self.solver)(problem, **options)

    def verify(self, problem: Problem, result: Any) -> list[str]:
        return resolve_name(self.verifier)(problem, result)

    @abstractmethod
    def check(self, goal: Goal) -> Any: ...

    @abstractmethod
    def exact_fit(self, problem: Problem, goal: Goal) -> float:
        """The objective that counts as zero."""

    @abstractmethod
    def planted_objective(self, problem: Problem, goal: Goal) -> float | None:
        """The objective of the planted solution, if there is one and it is feasible."""


class Linear(ModelAdapter):
    goal: ClassVar[Goal] = {name: getattr(Options, name) for name in ("loss", "injective", "intercept", "coef_bound")}
    methods = METHODS
    exact = ("auto", "bnb", "highs", "cpsat", "scip")
    reader = "mirsolve.files:read"
    solver = "mirsolve.linear.solve:solve"
    verifier = "mirsolve.engine.verification:verify"
    tiny: ClassVar = {"family": "planted", "bags": 5, "size": 2, "features": 1}

    def check(self, goal: Goal) -> Any:
        return Options(**goal)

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


class Target(ModelAdapter):
    goal: ClassVar[Goal] = {"link": "distance", "link_scale": 1.0, "learn_weights": False, "tolerance": None}
    methods = TARGET_METHODS
    exact = tuple(name for name in TARGET_METHODS if name != "search")
    reader = "mirsolve.files.targets:read_target"
    solver = "mirsolve.targets.solve:target"
    verifier = "mirsolve.targets.verification:verify_target"
    tiny: ClassVar = {"family": "target", "bags": 5, "size": 2, "features": 2, "noise": 0.1}

    def check(self, goal: Goal) -> Any:
        from mirsolve.targets.links import Link

        return Link(goal["link"], 1.0 if goal["link_scale"] == "learn" else goal["link_scale"])

    def solve(self, problem: Problem, **options: Any) -> Any:
        known = inspect.signature(resolve_name(self.solver)).parameters
        require_known(f"Method {options['method']}", "setting", set(options) - set(known), ())
        return super().solve(problem, **options)

    def exact_fit(self, problem: Problem, goal: Goal) -> float:
        return Options().allowed_gap(0.0, problem.label_scale)

    def planted_objective(self, problem: Problem, goal: Goal) -> float | None:
        from mirsolve.targets.model import evaluate

        if problem.truth is None or problem.truth.coefficients is None or goal["link"] not in STATED_LINKS:
            return None
        return evaluate(problem, self.check(goal), problem.truth.coefficients).loss


MODELS: dict[str, ModelAdapter] = {"linear": Linear(), "target": Target()}


def find_model(name: str) -> ModelAdapter:
    require_choice("model", name, MODELS)
    return MODELS[name]


def default_methods(model: ModelAdapter) -> list[str]:
    """Every installed method. The linear model's `auto` is left out, since it repeats others."""
    skipped = {"auto": isinstance(model, Linear), "scip": find_spec("pyscipopt") is None}
    return [name for name in model.methods if not skipped.get(name)]

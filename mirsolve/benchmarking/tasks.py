"""One run to make: its method, its options, and the key under which it is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mirsolve.base.build import build
from mirsolve.base.checks import require_known, require_number, require_positive
from mirsolve.base.errors import InputError, bad_option
from mirsolve.benchmarking.choices import LIMITS, Method, parse_methods, spelt
from mirsolve.benchmarking.instances import Instance, digest_of
from mirsolve.benchmarking.models import MODELS, Goal, model_of
from mirsolve.data.options import Options

if TYPE_CHECKING:
    from mirsolve.benchmarking.user.function import UserFunction

COMPARE_SECONDS = 10.0
GOAL_DEFAULTS = {name: value for model in MODELS.values() for name, value in model.goal.items()}


@dataclass(frozen=True)
class Task:
    instance: Instance
    model: str
    goal: Goal
    label: str
    method: str
    settings: Mapping[str, Any]
    limits: Mapping[str, Any]
    function: "UserFunction | None"
    seed: int
    build: str = field(default_factory=build)

    @cached_property
    def problem_key(self) -> str:
        return digest_of([self.instance.digest, self.model, self.goal])

    @cached_property
    def key(self) -> str:
        file = Path(self.instance.files.get("data", "")).name
        variant = self.settings if self.function is None else self.function.digest
        return digest_of([self.problem_key, file, self.method, variant, self.limits, self.seed, self.build])

    def description(self) -> dict[str, Any]:
        """The columns of the run's row that are known before it starts."""
        return {
            "instance": self.instance.name,
            "family": self.instance.family,
            "method": self.label,
            "seed": self.seed,
            "kind": "exact" if self.function is None and self.method in MODELS[self.model].exact else "heuristic",
            "model": self.model,
            "goal": " ".join(spelt({name: value for name, value in self.goal.items() if value != GOAL_DEFAULTS[name]})),
            "solver": self.method,
            "settings": " ".join(spelt(self.settings)),
            **self.limits,
            "problem": self.problem_key,
            "run": self.key,
            "build": self.build,
        }


def make_tasks(
    instances: Sequence[Instance],
    methods: Sequence[Method] | None,
    options: Mapping[str, Any],
    forced: Mapping[str, Any],
) -> list[Task]:
    """A run for each instance, method and seed. A method's own limits override `options`, and `forced` all."""
    options = {**options, **forced}
    name = model_of(options)
    model = MODELS[name]
    require_known(f"The {name} model", "option", options, ["model", *model.goal, *LIMITS, "seed", "seeds"])
    goal = model.checked({key: _plain(key, options.get(key, default), default) for key, default in model.goal.items()})
    seeds = _seeds(options.get("seed", Options.seed), options.get("seeds", 1))
    tasks: list[Task] = []
    for terms, alike in groupby(instances, lambda instance: _terms(goal, instance)):
        group, variants = list(alike), []
        for method in methods or parse_methods(model.default_methods(terms)):
            _check_method(method, name, terms, group[0])
            settings = {setting: value for setting, value in method.settings.items() if setting not in LIMITS}
            limits = _limits({**options, **method.settings, **forced})
            variants.append((method.label, method.name, settings, limits, method.function))
        tasks += [Task(each, name, goal, *variant, seed) for each in group for variant in variants for seed in seeds]
    return tasks


def _check_method(method: Method, model: str, terms: set[str], instance: Instance) -> None:
    if method.function is None:
        try:
            MODELS[model].require_method(method.name, terms)
        except InputError as error:
            held = f" {instance.name} holds the columns: {', '.join(instance.roles)}." if instance.roles else ""
            raise InputError(f"{error}{held}") from None
    elif model != "linear":
        raise InputError(f"Your own method {method.label} gives coefficients, so it needs --model linear.")
    if shared := set(method.settings) & {"model", "seed", "seeds", *MODELS[model].goal}:
        raise InputError(f"Methods cannot differ in {min(shared)}. Set it for the problem, not for {method.label}.")


def _terms(goal: Goal, instance: Instance) -> set[str]:
    """The options and columns that a method must honour, as far as they show without reading a whole file."""
    used = {role: instance.reading.get(role) is not None for role in ("cost", "weight", "known", "score")}
    used |= {"ridge": bool(goal.get("ridge")), "unmatched-cost": goal.get("unmatched_cost") is not None}
    return {*instance.roles, *(term for term in used if used[term])}


def _plain(name: str, value: Any, default: Any) -> Any:
    """One spelling of each value, so that 10 and 10.0 give one key."""
    if isinstance(default, bool) != isinstance(value, bool):
        raise InputError(f"{name} is {value!r}. It must {'' if isinstance(default, bool) else 'not '}be true or false.")
    if isinstance(default, str):
        return str(value).lower()
    return float(value) if isinstance(value, Real) and not isinstance(default, int) else value


def _limits(options: Mapping[str, Any]) -> dict[str, Any]:
    limits = {name: _plain(name, options.get(name, default), default) for name, default in LIMITS.items()}
    checked = Options(time_limit=limits["time_limit"], gap=limits["gap"], threads=limits["threads"])
    require_number(grace=limits["grace"])
    require_positive(optional=True, memory_limit=limits["memory_limit"])
    return limits | {"threads": int(checked.thread_count)}


def _seeds(first: Any, seeds: Any) -> list[int]:
    Options(seed=first)
    if isinstance(seeds, int) and 0 < seeds <= 100_000:
        seeds = range(first, first + seeds)
    if not isinstance(seeds, list | tuple | range) or not seeds:
        raise bad_option("seeds", seeds, "a count from 1 to 100,000, or a list of seeds")
    return list(dict.fromkeys(int(Options(seed=seed).seed) for seed in seeds))

"""One run to make: its method, its options, and the key under which it is stored."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

from mirsolve.base.checks import require_choice, require_known, require_number, require_positive
from mirsolve.base.errors import InputError, bad_option
from mirsolve.benchmarking.instances import Instance, build, digest_of
from mirsolve.benchmarking.models import MODELS, Goal, default_methods, find_model
from mirsolve.data.options import Options

MethodChoice = str | Mapping[str, Any]
LIMITS: dict[str, Any] = {
    "time_limit": Options.time_limit,
    "gap": Options.gap,
    "threads": 1,
    "memory_limit": None,
    "grace": 10.0,
}
COMPARE_SECONDS = 10.0
GOAL_DEFAULTS = {name: value for model in MODELS.values() for name, value in model.goal.items()}


@dataclass(frozen=True)
class Method:
    """`label` names the method in tables. `settings` are its own keywords, and limits that hold for it alone."""

    label: str
    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    instance: Instance
    model: str
    goal: Goal
    label: str
    method: str
    settings: Mapping[str, Any]
    limits: Mapping[str, Any]
    seed: int
    build: str = field(default_factory=build)

    @cached_property
    def problem_key(self) -> str:
        return digest_of([self.instance.digest, self.model, self.goal])

    @cached_property
    def key(self) -> str:
        file = Path(self.instance.files.get("data", "")).name
        return digest_of([self.problem_key, file, self.method, self.settings, self.limits, self.seed, self.build])

    def description(self) -> dict[str, Any]:
        """The columns of the run's row that are known before it starts."""
        return {
            "instance": self.instance.name,
            "family": self.instance.family,
            "method": self.label,
            "seed": self.seed,
            "kind": "exact" if self.method in MODELS[self.model].exact else "heuristic",
            "model": self.model,
            "goal": _spelt({name: value for name, value in self.goal.items() if value != GOAL_DEFAULTS[name]}),
            "solver": self.method,
            "settings": _spelt(self.settings),
            **self.limits,
            "problem": self.problem_key,
            "run": self.key,
            "build": self.build,
        }


def _spelt(options: Mapping[str, Any]) -> str:
    return " ".join(
        f"{name}={str(value).lower() if isinstance(value, bool) else value}" for name, value in options.items()
    )


def parse_methods(specs: str | Sequence[MethodChoice], known: Sequence[Method] = ()) -> list[Method]:
    """Read `bnb,highs:textbook=true`, or a list of such names and of tables. A label in `known` stands for it."""
    if isinstance(specs, str):
        specs = [spec for spec in specs.split(",") if spec.strip()]
    if not isinstance(specs, Sequence) or not specs:
        raise InputError("methods (--methods) must list at least one method, such as bnb,pir.")
    by_label = {method.label: method for method in known}
    methods: dict[str, Method] = {}
    for spec in specs:
        method = by_label.get(spec.strip()) or _from_text(spec) if isinstance(spec, str) else _from_table(spec)
        if methods.setdefault(method.label, method) != method:
            raise InputError(f"Two methods are named {method.label!r}. Give each its own name.")
    return list(methods.values())


def _from_text(spec: str) -> Method:
    name, *pairs = (part.strip() for part in spec.split(":"))
    settings = {}
    for pair in pairs:
        setting, _, text = (part.strip() for part in pair.partition("="))
        try:
            value = tomllib.loads(f"value = {text.lower() or 'true'}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        settings[setting.replace("-", "_")] = value
    return Method(":".join([name.lower(), *pairs]), name.lower(), settings)


def _from_table(spec: Any) -> Method:
    if not isinstance(spec, Mapping) or not isinstance(spec.get("method"), str):
        raise InputError(f'{spec!r} is no method. Give a name, or a table such as {{ method = "pir", polish = true }}.')
    settings = {name: value for name, value in spec.items() if name not in ("method", "name")}
    label = ":".join([spec["method"], *_spelt(settings).split()])
    return Method(str(spec.get("name", label)), spec["method"].lower(), settings)


def make_tasks(
    instances: Sequence[Instance],
    methods: Sequence[Method] | None,
    options: Mapping[str, Any],
    forced: Mapping[str, Any],
) -> list[Task]:
    """A run for each instance, method and seed. A method's own limits override `options`, and `forced` all."""
    options = {**options, **forced}
    name = options.get("model", "linear")
    model = find_model(name)
    require_known(f"The {name} model", "option", options, ["model", *model.goal, *LIMITS, "seed", "seeds"])
    goal = {option: _plain(option, options.get(option, default), default) for option, default in model.goal.items()}
    model.check(goal)
    seeds = _seeds(options.get("seed", Options.seed), options.get("seeds", 1))
    variants = []
    for method in methods or parse_methods(default_methods(model)):
        require_choice("method", method.name, model.methods)
        if shared := set(method.settings) & {"model", "seed", "seeds", *model.goal}:
            raise InputError(f"Methods cannot differ in {min(shared)}. Set it for the problem, not for {method.label}.")
        settings = {setting: value for setting, value in method.settings.items() if setting not in LIMITS}
        variants.append((method.label, method.name, settings, _limits({**options, **method.settings, **forced})))
    return [Task(each, name, goal, *variant, seed) for each in instances for variant in variants for seed in seeds]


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

"""The methods asked for: ours by name, and users' own functions, each with its settings."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mirsolve.base.errors import InputError
from mirsolve.data.options import Options

if TYPE_CHECKING:
    from mirsolve.benchmarking.user.function import UserFunction

MethodChoice = str | Callable[..., Any] | Mapping[str, Any]
Methods = MethodChoice | Sequence[MethodChoice] | None
LIMITS: dict[str, Any] = {
    "time_limit": Options.time_limit,
    "gap": Options.gap,
    "threads": 1,
    "memory_limit": None,
    "grace": 10.0,
}
# Settings follow the name after colons, but file.py::function has colons of its own.
_NAME = re.compile(r".*?\.py::[^:]*|[^:]*")


@dataclass(frozen=True)
class Method:
    """`label` names the method in tables. `settings` are its own keywords, and limits that hold for it alone."""

    label: str
    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    function: "UserFunction | None" = None


def spelt(options: Mapping[str, Any]) -> list[str]:
    return [f"{name}={str(value).lower() if isinstance(value, bool) else value}" for name, value in options.items()]


def parse_methods(choices: Methods, known: Sequence[Method] = (), root: Path = Path()) -> list[Method]:
    """Read `bnb,highs:textbook=true`, or a list of such names, tables and functions.

    A label in `known` stands for that method. The file of a function is found from `root`.
    """
    if isinstance(choices, str):
        choices = [choice for choice in choices.split(",") if choice.strip()]
    elif callable(choices) or isinstance(choices, Mapping):
        choices = [choices]
    if not isinstance(choices, Sequence) or not choices:
        raise InputError("methods (--methods) must list at least one method, such as bnb,pir.")
    by_label = {method.label: method for method in known}
    methods: dict[str, Method] = {}
    for choice in choices:
        if isinstance(choice, str):
            method = by_label.get(choice.strip()) or _from_text(choice.strip(), root)
        else:
            method = _from_table({"method": choice} if callable(choice) else choice, root)
        if methods.setdefault(method.label, method) != method:
            raise InputError(
                f'Two methods are named {method.label!r}. Give each its own, as in {{"method": ..., "name": "mine"}}.'
            )
    return list(methods.values())


def _from_text(choice: str, root: Path) -> Method:
    name = _NAME.findall(choice)[0]
    pairs = [pair.strip() for pair in choice[len(name) :].split(":")[1:]]
    settings = {}
    for pair in pairs:
        setting, _, text = (part.strip() for part in pair.partition("="))
        try:
            value = tomllib.loads(f"value = {text.lower() or 'true'}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        settings[setting.replace("-", "_")] = value
    return _method(name.strip(), settings, pairs, root)


def _from_table(table: Any, root: Path) -> Method:
    if not isinstance(table, Mapping) or not (isinstance(table.get("method"), str) or callable(table.get("method"))):
        raise InputError(
            f'{table!r} is no method. Give a name, a function, or a table such as {{ method = "pir", polish = true }}.'
        )
    settings = {name: value for name, value in table.items() if name not in ("method", "name")}
    return _method(table["method"], settings, spelt(settings), root, table.get("name"))


def _method(target: Any, settings: dict[str, Any], pairs: list[str], root: Path, label: Any = None) -> Method:
    function = None
    if isinstance(target, str) and "." not in target:
        name = target.lower()
    else:
        from mirsolve.benchmarking.user.function import UserFunction

        function = UserFunction.of(target, {key: settings[key] for key in settings if key not in LIMITS}, root)
        name = function.name
    return Method(":".join([name, *pairs]) if label is None else str(label), name, settings, function)

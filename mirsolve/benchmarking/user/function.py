"""A user's function with everything that a sandbox needs to call it. Its code is never run in the caller's process."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from mirsolve.base.errors import InputError
from mirsolve.benchmarking.instances import digest_of
from mirsolve.benchmarking.user.pickling import pack
from mirsolve.benchmarking.user.sources import (
    ModuleSource,
    SnapshotImporter,
    is_users,
    locate,
    package_sources,
    snapshot,
)


@dataclass(frozen=True)
class UserFunction:
    """`digest` covers the function, its settings, and the user's code and values that it can reach."""

    name: str
    digest: str
    pickled: bytes = field(compare=False, repr=False)
    sources: Mapping[str, ModuleSource] = field(compare=False, repr=False)
    folder: Path = field(compare=False)

    @classmethod
    def of(cls, target: Callable[..., Any] | str, settings: Mapping[str, Any], root: Path) -> Self:
        """`target` is a callable, "package.module.function", or "file.py::function" with a path from `root`."""
        if any(isinstance(finder, SnapshotImporter) for finder in sys.meta_path):
            raise InputError('The method\'s file starts a comparison itself. Put that under if __name__ == "__main__":')
        folder = root.resolve()
        own: dict[str, ModuleSource] = {}
        if not isinstance(target, str):
            inner = target
            while isinstance(inner, partial):
                inner = inner.func
            name, home = getattr(inner, "__name__", type(inner).__name__), getattr(inner, "__module__", None) or ""
        elif "::" in target:
            file, _, name = target.rpartition("::")
            home, own = _file_module(root / file)
            folder, target = Path(own[home].path).parent, f"{home}:{name}"
        else:
            home, _, name = target.rpartition(".")
            if name == "py":
                raise InputError(f"Name the function in {target} after two colons, as in {target}::function.")
            if locate(home.partition(".")[0], folder) is None:
                raise InputError(
                    f"Unknown method {target!r}: there is no module {home!r}. Give your own function as "
                    "package.module.function or file.py::function."
                )
        package = home.partition(".")[0]
        try:
            packed = pack((target, dict(sorted(settings.items()))))
        except (pickle.PicklingError, TypeError, ValueError, RecursionError) as error:
            raise InputError(
                f"The method {name} cannot be sent to another process: {error}. Make that object inside the function, "
                "or give the method as file.py::function."
            ) from error
        sources = snapshot([*packed.imports, *[package] * isinstance(target, str)], folder, own)
        # An installed package does not travel, but a function of it is another function after an upgrade.
        installed = {} if package in (*sources, "__main__") else _installed_sources(package, folder)
        texts = {module: hashlib.sha256(source.text).hexdigest() for module, source in (sources | installed).items()}
        return cls(name, digest_of([packed.fingerprint, texts]), packed.pickled, sources, folder)

    def load(self) -> Callable[..., Any]:
        """Only for a sandbox, whose imports this changes for good."""
        SnapshotImporter(self.sources).install(self.folder)
        target, settings = pickle.loads(self.pickled)
        function = _named_function(target) if isinstance(target, str) else target
        _require_signature(function, self.name, settings)
        return partial(function, **settings)


def _named_function(target: str) -> Any:
    try:
        return resolve_name(target)
    except AttributeError as error:
        if error.name != target.replace(":", ".").rpartition(".")[2]:
            raise
        found = [name for name, value in vars(error.obj).items() if inspect.isfunction(value) and name[0] != "_"]
        raise InputError(
            f"There is no function {error.name!r}. The module has: {', '.join(found) or 'none'}."
        ) from None


def _require_signature(function: Any, name: str, settings: Mapping[str, Any]) -> None:
    try:
        inspect.signature(function, follow_wrapped=False).bind(None, time_limit=0, seed=0, **settings)
    except TypeError as error:
        keywords = "".join(f", {keyword}=..." for keyword in ("time_limit", "seed", *settings))
        raise InputError(f"It cannot be called as {name}(problem{keywords}): {error}.") from None
    except ValueError:  # A compiled function need not state its signature.
        pass


def _file_module(path: Path) -> tuple[str, dict[str, ModuleSource]]:
    name = path.stem if path.stem.isidentifier() and path.stem not in sys.stdlib_module_names else "user_method"
    try:
        return name, {name: ModuleSource(str(path.resolve()), path.read_bytes())}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a method as file.py::function.") from error


def _installed_sources(package: str, folder: Path) -> dict[str, ModuleSource]:
    spec = locate(package, folder)
    return {} if spec is None or is_users(spec.origin or "") else package_sources(spec)

"""The choices of `fit`. This module imports nothing heavy, so that the command line can list them."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from mirsolve.base.checks import require_choice, require_integer, require_known, require_number
from mirsolve.base.errors import InputError, bad_option
from mirsolve.engine.training.settings import Penalties

if TYPE_CHECKING:
    from mirsolve.data.problem import Problem

POOLINGS = {"primary": 0, "max": 1, "min": -1}
MODELS = ("linear", "quadratic", "mlp")
METHODS = ("em", "wtd-assign", "pir", "bpmir", "insmir", "aggmir")
ACTIVATIONS = ("smooth", "relu")
MOST_HIDDEN = 16_384
_PENALTIES = tuple(entry.name for entry in fields(Penalties))


@dataclass(frozen=True)
class Assumptions:
    """How labels come about. `unmatched` is None unless the user has said."""

    injective: bool = False
    unmatched: bool | None = None
    pooling: str = "primary"

    def allows_unmatched(self, problem: "Problem") -> bool:
        return problem.scores is not None if self.unmatched is None else bool(self.unmatched)

    def check(self, problem: "Problem", method: str) -> None:
        """Refuse what cannot be honoured."""
        require_choice("pooling", self.pooling, POOLINGS)
        if self.unmatched not in (None, True, False):
            raise bad_option("unmatched", self.unmatched, "True, False or None")
        if problem.costs is not None:
            raise InputError("fit cannot honour a cost column. Use solve, or give match probabilities with --score.")
        pooled = self.pooling != "primary"
        if pooled and problem.scores is not None:
            raise InputError(
                f"Under --pooling {self.pooling} the predictions decide which instance gives the label, so a score "
                "has no say. Leave out --score, or use --pooling primary."
            )
        used = {role: role in problem.extra_columns for role in ("score", "weight")}
        for option, is_used in (used | {"unmatched": self.unmatched, "pooling": pooled}).items():
            if is_used and method != "em":
                raise InputError(f"Method {method} cannot honour --{option}. Use --method em.")


@dataclass(frozen=True)
class Settings:
    """None leaves a value to be chosen from the bags. docs/fit.md describes each."""

    model: str = "linear"
    method: str = "em"
    regularisation: float | None = None
    held_out: float | None = None
    hidden: int = 1024
    activation: str = "smooth"
    learning_rate: float | None = None
    batch_size: int | None = None
    epochs: int | None = None
    assignment_rate: float | None = None
    restarts: int | None = None
    penalties: dict[str, float] = field(default_factory=dict)

    @classmethod
    def checked(cls, model: str, method: str, given: dict[str, Any]) -> "Settings":
        require_choice("model", model, MODELS)
        require_choice("method", method, METHODS)
        known = ["regularisation", "held_out"]
        known += ["hidden", "activation"] * (model == "mlp")
        known += ["learning_rate", "batch_size", "epochs"] * cls(model, method).by_gradients
        known += [*_PENALTIES, "assignment_rate"] * (method == "wtd-assign") + ["restarts"] * (method == "pir")
        require_known(f"{method} on {model}", "setting", given, known)
        given = {name: value for name, value in given.items() if value is not None}
        penalties = {name: given.pop(name) for name in _PENALTIES if name in given}
        return cls(model, method, penalties=penalties, **given)

    @property
    def by_gradients(self) -> bool:
        return self.model == "mlp" or self.method == "wtd-assign"

    def __post_init__(self) -> None:
        require_choice("activation", self.activation, ACTIVATIONS)
        require_number(0, 1e6, optional=True, regularisation=self.regularisation, **self.penalties)
        require_number(0, 1e6, optional=True, learning_rate=self.learning_rate, assignment_rate=self.assignment_rate)
        require_number(0, 0.5, optional=True, held_out=self.held_out)
        require_integer(1, optional=True, batch_size=self.batch_size, epochs=self.epochs, restarts=self.restarts)
        require_integer(1, MOST_HIDDEN, hidden=self.hidden)

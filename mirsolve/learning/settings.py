"""The choices of `fit`. This module imports nothing heavy, so that the command line can list them."""

from dataclasses import dataclass, field, fields
from typing import Any

from mirsolve.base.errors import InputError
from mirsolve.engine.training.settings import Penalties, require_amounts, require_counts

MODELS = ("linear", "quadratic", "mlp")
METHODS = ("em", "wtd-assign", "pir", "bpmir", "insmir", "aggmir")
ACTIVATIONS = ("smooth", "relu")
MOST_HIDDEN = 16_384
_PENALTIES = tuple(entry.name for entry in fields(Penalties))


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
        for name, value, choices in (("model", model, MODELS), ("method", method, METHODS)):
            _require_choice(name, value, choices)
        known = ["regularisation", "held_out"]
        known += ["hidden", "activation"] * (model == "mlp")
        known += ["learning_rate", "batch_size", "epochs"] * cls(model, method).by_gradients
        known += [*_PENALTIES, "assignment_rate"] * (method == "wtd-assign") + ["restarts"] * (method == "pir")
        if unknown := set(given) - set(known):
            raise InputError(f"{method} on {model} has no setting {min(unknown)!r}. It takes: {', '.join(known)}.")
        given = {name: value for name, value in given.items() if value is not None}
        penalties = {name: given.pop(name) for name in _PENALTIES if name in given}
        return cls(model, method, penalties=penalties, **given)

    @property
    def by_gradients(self) -> bool:
        return self.model == "mlp" or self.method == "wtd-assign"

    def __post_init__(self) -> None:
        _require_choice("activation", self.activation, ACTIVATIONS)
        require_amounts(regularisation=self.regularisation, held_out=self.held_out, **self.penalties)
        require_amounts(learning_rate=self.learning_rate, assignment_rate=self.assignment_rate)
        require_counts(batch_size=self.batch_size, epochs=self.epochs, restarts=self.restarts)
        require_counts(MOST_HIDDEN, hidden=self.hidden)
        if self.held_out is not None and self.held_out > 0.5:
            raise InputError(f"held_out (--held-out) is {self.held_out!r}. It must be a share from 0 to 0.5.")


def _require_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose from: {', '.join(choices)}.")

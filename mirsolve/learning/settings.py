"""The choices of `fit`. This module imports nothing heavy, so that the command line can list them."""

from dataclasses import dataclass, field, fields
from typing import Any

from mirsolve.base.checks import require_choice, require_integer, require_known, require_number
from mirsolve.engine.training.settings import Penalties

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

"""The table of families and their parameters. It loads no array library, because the command's help is built on it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from mirsolve.base.checks import require_choice, require_known
from mirsolve.base.errors import InputError, bad_option


@dataclass(frozen=True)
class Parameter:
    """`low` and `high` bound a number. A `table` is a file or a DataFrame; a `column` is a name or a number from 1."""

    name: str
    kind: Literal["whole", "real", "flag", "text", "file", "table", "column", "columns"]
    help: str
    default: Any = None
    low: float = 1
    high: float = math.inf
    required: bool = False

    @property
    def option(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    def checked(self, value: Any) -> Any:
        if value is None:
            if self.required:
                raise InputError(f"{self.name} ({self.option}) is missing. {self.help}")
            return self.default
        if self.kind in ("whole", "real"):
            whole = self.kind == "whole"
            number: Any = value if isinstance(value, Integral if whole else Real) else math.nan
            if isinstance(value, bool) or not self.low <= number <= self.high:
                span = f"of {self.low} or more" if self.high == math.inf else f"from {self.low} to {self.high}"
                raise bad_option(self.name, value, f"a {'whole ' * whole}number {span}")
            return int(value) if whole else float(value)
        if self.kind == "flag" and not isinstance(value, bool):
            raise bad_option(self.name, value, "true or false")
        if self.kind == "file" and not isinstance(value, str | Path):
            raise bad_option(self.name, value, "the name of a file")
        return value


@dataclass(frozen=True)
class Family:
    """`builder` names both a module of this package and the function in it that takes the parameters."""

    builder: str
    summary: str
    parameters: tuple[Parameter, ...]


def _shape(bags: int, size: int) -> tuple[Parameter, ...]:
    return (
        Parameter("bags", "whole", "Number of bags.", bags),
        Parameter("size", "whole", "Instances in a bag.", size),
        Parameter("features", "whole", "Number of features.", 3),
    )


_SEED = Parameter("seed", "whole", "The same seed gives the same problem.", 0, low=0)
_NOISE = Parameter("noise", "real", "The labels' standard error, as a share of the signal.", 0.1, low=0, high=1000)
_SAMPLED_BAGS = Parameter("bags", "whole", "Sample this many bags, instead of listing them all.")
_RESCALE = Parameter(
    "rescale", "real", "Make bags disjoint: shrink each by a random share below half of this.", 0.0, low=0, high=1
)
_FORMULA = (
    Parameter("cnf", "file", "Reduce this DIMACS file, instead of a random formula."),
    Parameter("variables", "whole", "Variables of a random formula.  [default: 20]", low=3),
    Parameter("clauses", "whole", "Clauses of a random formula.  [default: 4.26 a variable]"),
    Parameter("satisfiable", "flag", "Plant a satisfying assignment.", False),
    _SEED,
)

FAMILIES = {
    "planted": Family(
        "planted",
        "Gaussian instances, labelled by a planted linear model.",
        (
            *_shape(bags=100, size=3),
            _NOISE,
            Parameter("outliers", "real", "Share of labels with an error ten times the signal.", 0.0, low=0, high=1),
            Parameter("min_size", "whole", "Make bags ragged, with sizes from this to --size."),
            Parameter("overlap", "real", "Share of the instances that lie in two bags.", 0.0, low=0, high=1),
            Parameter("pool", "whole", "Draw every bag from one pool of this many instances.", high=10**12),
            _SEED,
        ),
    ),
    "blocks": Family(
        "blocks",
        "Blocked linkage: each label belongs to one instance of its block. Solve with --injective.",
        (
            Parameter("blocks", "whole", "Number of blocks. One block is a shuffled regression.", 60),
            Parameter("size", "whole", "Instances in a block.", 5),
            Parameter("labels", "whole", "Bags in a block.  [default: one for each instance]"),
            Parameter("features", "whole", "Number of features.", 3),
            _NOISE,
            _SEED,
        ),
    ),
    "clusterwise": Family(
        "clusterwise",
        "Points near one of several lines, with an instance for each line.",
        (
            Parameter("points", "whole", "Number of points, and so of bags.", 90),
            Parameter("lines", "whole", "Number of lines.", 3),
            Parameter("features", "whole", "Slopes of each line, which also has an intercept.", 2),
            _NOISE,
            _SEED,
        ),
    ),
    "synthetic": Family(
        "synthetic",
        "The quadratic benchmark of Chauhan et al., with validation and test rows.",
        (
            Parameter("bags", "whole", "Number of training bags.", 8000),
            Parameter("size", "whole", "Instances in a bag.", 5, low=2, high=100),
            Parameter("overlap", "real", "One of the paper's levels: 0.1, 0.15, 0.2 or 0.25.", 0.0, low=0, high=1),
            Parameter("temperature", "real", "Set the overlap by its temperature instead.", high=1000),
            Parameter("noise", "real", "The labels' standard error.", 1.0, low=0, high=1000),
            Parameter("held_out", "whole", "Rows for validation, and as many for testing.", 2000),
            _SEED,
        ),
    ),
    "grouped": Family(
        "grouped",
        "Bags drawn from the groups of your own table, with validation and test rows.",
        (
            Parameter("table", "table", "A table with a row for each instance.", required=True),
            Parameter("label", "column", "Column of the instances' labels.", "label"),
            Parameter("group", "columns", "Columns that a bag's rows agree on. They are not features."),
            Parameter("features", "columns", "Use only these features, as in a,b or 3-8."),
            Parameter("ignore", "columns", "Leave these columns out."),
            Parameter("categorical", "columns", "Columns of numeric codes to one-hot encode."),
            Parameter("drop_incomplete", "flag", "Drop rows with a missing value.", False),
            Parameter("decimal", "text", "The decimal mark, point or comma, if the file leaves it in doubt."),
            Parameter("header", "flag", "Whether the table starts with names, if the file leaves it in doubt."),
            Parameter("sheet", "text", "The worksheet to read."),
            Parameter("size", "whole", "Instances in a bag.", 16),
            Parameter("min_group", "whole", "Discard groups with fewer rows.", 50),
            Parameter("held_out", "real", "Share of rows for validation, and again for testing.", 0.1, low=0, high=0.4),
            _SEED,
        ),
    ),
    "dictatorship": Family(
        "dictatorship",
        "The dictatorship test: only a single coordinate fits exactly.",
        (Parameter("dimension", "whole", "K, the number of features.", 10, high=10**6), _SAMPLED_BAGS, _RESCALE, _SEED),
    ),
    "label-cover": Family(
        "label_cover",
        "A planted Label Cover instance, reduced by dictatorship tests and folding.",
        (
            Parameter("vertices", "whole", "Vertices of the graph.", 20, low=3),
            Parameter("labels", "whole", "M, the labels that a vertex may take.", 6, low=2),
            Parameter("edge_labels", "whole", "N, the labels that an edge projects to.  [default: M/2, rounded up]"),
            Parameter("degree", "whole", "Edges at each vertex.", 3, low=2, high=10),
            _SAMPLED_BAGS,
            _RESCALE,
            _SEED,
        ),
    ),
    "3sat": Family(
        "sat",
        "A CNF formula, random or from a file. Zero loss means satisfiable.",
        _FORMULA,
    ),
    "target": Family(
        "target",
        "Gaussian instances, labelled by the distance to a planted target point.",
        (
            *_shape(bags=50, size=5),
            Parameter("noise", "real", "The labels' standard error.", 0.0, low=0, high=1000),
            Parameter("link", "text", "From distance to label: distance, exponential or lennard-jones.", "distance"),
            Parameter("link_scale", "real", "The link's unit of distance.", 1.0, low=1e-6, high=1e6),
            _SEED,
        ),
    ),
    "target-3sat": Family("target_sat", "A CNF formula for `target`. Consistent means satisfiable.", _FORMULA),
    "target-dnf": Family(
        "target_dnf",
        "Examples of a DNF formula for `target`. A consistent point is a formula that labels them.",
        (
            Parameter("variables", "whole", "Number of variables.", 6, low=3),
            Parameter("terms", "whole", "Terms of the formula.", 2),
            Parameter("literals", "whole", "Literals in a term.", 2),
            Parameter("examples", "whole", "Number of labelled examples.", 30),
            _SEED,
        ),
    ),
}


def complete_parameters(family: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every parameter of the family, checked, with defaults for those that are absent or None."""
    require_choice("family", family, FAMILIES)
    parameters = {parameter.name: parameter for parameter in FAMILIES[family].parameters}
    require_known(f"The family {family}", "parameter", given, parameters)
    return {name: parameter.checked(given.get(name)) for name, parameter in parameters.items()}

"""A model as text for people."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from mirsolve.base.text import abridged, text_table

if TYPE_CHECKING:
    from mirsolve.learning.model import Model

SHOWN_COEFFICIENTS, SHOWN_BAGS, WIDTH = 40, 12, 100
# Primaries are told apart if most are right, and if they close this share of the gap between chance and certainty.
LEAST_GAIN = 0.25
# A held-out R^2 below this is no better than a constant's.
LEAST_SCORE = 0.005
Table = tuple[list[str], list[list[object]]]


def summary(model: Model) -> str:
    parts = [text_table(list(facts(model).items()), names=2)]
    if model.coefficients is not None:
        parts.append(abridged(*regression_table(model), SHOWN_COEFFICIENTS, "coefficients", 1))
    parts.append("\n".join(textwrap.fill(sentence, WIDTH) for sentence in findings(model)))
    parts.append(abridged(*primaries_table(model), SHOWN_BAGS, "bags", 2))
    return "\n\n".join(parts)


def facts(model: Model) -> dict[str, str]:
    scores = "none: no bags were held out"
    if model.held_out_score is not None:
        scores = f"{model.held_out_score:.4f} by likelihood, {model.held_out_mean_score:.4f} by bag means"
    pooling = f", {model.pooling} pooling" * (model.pooling != "primary")
    unmatched = {"unmatched": f"{model.unmatched_share:.1%} of the bags"} if model.unmatched else {}
    return {
        "model": f"{model.model}, by {model.method}{pooling} ({model.stop_reason})",
        "noise": f"{model.noise:.6g} (standard deviation)",
        **unmatched,
        "held-out score": scores,
        "regularisation": f"{model.regularisation:.4g}",
        "time": f"{model.seconds:.3f} s",
    }


def regression_table(model: Model) -> Table:
    rows: list[list[object]] = [["(intercept)", model.intercept], *map(list, (model.coefficients or {}).items())]
    if model.standard_errors is None or model.intervals is None:
        return ["feature", "coefficient"], rows
    errors = [model.intercept_standard_error, *model.standard_errors.values()]
    bases = {f"{column}={level}" for column, level in model.base.items()}
    for row, error, ends in zip(rows, errors, [model.intercept_interval, *model.intervals.values()], strict=True):
        if row[0] in bases:
            row += ["(base)", "", ""]
        else:
            row += [None] * 3 if ends is None else [f"{error:.3g}", *ends]
    return ["feature", "coefficient", "std. error", "95% from", "to"], rows


def primaries_table(model: Model) -> Table:
    keys = ("bag", "instance", "probability", "prediction", "residual")
    rows = [[entry[key] for key in keys] for entry in model.assignment]
    return ["bag", "primary", *keys[2:]], [
        [bag, "(none)" if name is None else name, *rest] for bag, name, *rest in rows
    ]


def findings(model: Model) -> list[str]:
    """How well the model predicts, how far its primaries can be trusted, and what a reader of the table should know."""
    sentences = [_predictive_quality(model), *_link_quality(model)]
    if model.criterion != "likelihood":
        sentences.append("Held-out bags refuted the fit that the likelihood suggests, so bag means decided instead.")
    if model.standard_errors is not None:
        if model.regularisation:
            sentences.append(
                "The coefficients are shrunk towards 0 to predict better, and the intervals lie around the unshrunk "
                "ones. For those, use --regularisation 0."
            )
        if None in model.standard_errors.values():
            sentences.append("A feature with no standard error is constant, or a combination of others.")
    elif model.model == "linear":
        sentences.append("Standard errors need a run of --method em that finishes, on more bags than coefficients.")
    return sentences + model.notes


def _predictive_quality(model: Model) -> str:
    if model.held_out_score is None or model.held_out_mean_score is None:
        return "No bags were held out, so it is not known how well the model predicts."
    means = f"{model.held_out_mean_score:.2f}"
    if max(model.held_out_score, model.held_out_mean_score) < LEAST_SCORE:
        return f"The model predicts new bags no better than a constant: its R² on held-out bags is {means}."
    how = {"primary": "mean", "max": "highest", "min": "lowest"}[model.pooling]
    sentence = f"On held-out bags, a bag's {how} prediction has an R² of {means} for its label."
    if model.pooling != "primary" or all(len(entry["instances"]) == 1 for entry in model.assignment):
        return sentence
    explained = max(1 - (model.noise / model.label_scale) ** 2, 0)
    return f"{sentence} That of its primary, were it known, would have about {explained:.2f}."


def _link_quality(model: Model) -> list[str]:
    if model.pooling != "primary":
        return []
    choices = np.array([len(entry["instances"]) + model.unmatched for entry in model.assignment])
    if not (choices > 1).any():
        return []
    right = np.array([entry["probability"] for entry in model.assignment])[choices > 1].mean()
    chance = (1 / choices[choices > 1]).mean()
    rates = f"in about {right:.0%} of the bags that have a choice, against {chance:.0%} by chance."
    if right > max(0.5, chance + LEAST_GAIN * (1 - chance)):
        return [f"The primary that is listed should be right {rates}"]
    return [f"The primaries cannot be told apart: the one that is listed should be right only {rates}"]

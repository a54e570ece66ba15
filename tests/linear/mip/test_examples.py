import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[3] / "formulations" / "examples"


def optima(name, capsys):
    """The number after "optimal" on each line that the example prints."""
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    return [float(re.search(r"optimal\b\D*([\d.e-]+)", line)[1]) for line in capsys.readouterr().out.splitlines()]


def test_back_ends_agree(capsys):
    values = optima("back_ends", capsys)
    assert values == pytest.approx([values[0]] * 3 + [values[3]] * 3, rel=1e-3)


@pytest.mark.parametrize(("name", "steps"), [("injective", 2), ("side_constraints", 4)])
def test_each_constraint_raises_the_loss(name, steps, capsys):
    values = optima(name, capsys)
    assert values == sorted(set(values))
    assert len(values) == steps


def test_pyomo_solves_the_model(capsys):
    assert 0 < optima("own_solver", capsys)[0] < 0.3

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from oracle import assignments
from scipy.optimize import linprog

import mirsolve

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
    problem = mirsolve.generate("planted", bags=8, size=2, features=2, seed=1)
    ones, labels, largest = np.ones((8, 1)), problem.labels, []
    for rows in assignments(problem, False):
        fitted = np.hstack([problem.features[list(rows)], ones])
        matrix, ranges = np.block([[fitted, -ones], [-fitted, -ones]]), [(-3, 3)] * 2 + [(None, None)] * 2
        largest.append(linprog([0, 0, 0, 1], matrix, np.append(labels, -labels), bounds=ranges).fun)
    assert optima("own_solver", capsys) == pytest.approx([min(largest)], rel=1e-3)

import io
import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from runs import new_run

import mirsolve
from mirsolve.cli import main
from mirsolve.data.objective import Objective
from mirsolve.linear.exact.portfolio import Portfolio
from mirsolve.linear.exact.remainder import Remainder
from mirsolve.linear.exact.schedule import Turn
from mirsolve.linear.long_proofs.checkpoint import Checkpoint, Searches, Subject
from mirsolve.linear.presolve.recipe import Recipe

STORED = Path(__file__).parents[2] / "stored" / "v2" / "checkpoints"
SMALL = mirsolve.generate("planted", bags=30, features=2, noise=0.3, seed=1)


def load(path, problem):
    return Checkpoint.load(path, Subject.of(problem, Objective()))


@pytest.mark.parametrize(
    ("shape", "keywords"),
    [
        ({"bags": 200, "features": 4, "noise": 0.4}, {"threads": 2}),
        ({"bags": 40, "features": 9, "noise": 0.1}, {"threads": 2}),
        ({"bags": 100, "features": 3, "noise": 0.3}, {"loss": "l1", "bounds": {"x1": (3, None)}, "threads": 1}),
    ],
    ids=["coefficients", "primaries", "a stage with a bound"],
)
def test_short_commands_add_up_to_the_proof(shape, keywords, tmp_path):
    problem, results = mirsolve.generate("planted", seed=1, **shape), []
    whole = mirsolve.solve(problem, **keywords)
    while not results or results[-1].status != "optimal":
        limit = 0.005 * 1.3 ** len(results)
        results.append(mirsolve.solve(problem, checkpoint=tmp_path / "state", time_limit=limit, **keywords))
    assert results[-1].objective == pytest.approx(whole.objective, rel=1e-4)
    assert (np.diff([result.lower_bound for result in results]) >= 0).all()
    again = mirsolve.solve(problem, checkpoint=tmp_path / "state", time_limit=0, **keywords)
    assert (again.status, again.nodes) == ("optimal", 0)


def test_a_killed_command_goes_on(tmp_path):
    problem = mirsolve.generate("planted", bags=300, features=11, noise=0.6, seed=1)
    mirsolve.write(problem, file := tmp_path / "bags.json")
    command = ["solve", str(file), "--checkpoint", str(state := tmp_path / "state"), "--threads", "1", "--json", "-q"]
    with subprocess.Popen([sys.executable, "-m", "mirsolve", *command, "--method", "bnb"]) as process:
        while process.poll() is None and not state.exists():
            time.sleep(0.05)
        process.kill()
    saved = load(state, problem)
    assert saved.searches.remainders
    resumed = json.loads(CliRunner().invoke(main, [*command, "--time-limit", "0"]).stdout)
    assert resumed["lower_bound"] >= saved.lower_bound
    assert resumed["objective"] * (1 - 1e-4) <= saved.cutoff
    assert load(state, problem).searches.spent == saved.searches.spent


def test_closed_subtrees_are_not_searched_again(tmp_path):
    mirsolve.solve(SMALL, checkpoint=(state := tmp_path / "state"))
    saved, run = load(state, SMALL), new_run(SMALL)
    left = {}
    for turn in (Turn.BOXES, Turn.PRIMARIES):
        (whole,) = Portfolio(run, True).search(turn).remainders()
        left[turn.name] = [Remainder([whole.parts[0].select(slice(0))], saved.cutoff / run.loss_unit)]
    replace(saved, lower_bound=0.0, searches=Searches(Recipe.of(run.design), left)).save(state)
    resumed = mirsolve.solve(SMALL, checkpoint=state)
    assert (resumed.status, resumed.nodes) == ("optimal", 0)


def test_a_smaller_gap_is_not_proved_by_what_a_larger_one_closed(tmp_path):
    loose = mirsolve.solve(SMALL, checkpoint=tmp_path / "state", gap=0.5)
    stopped = mirsolve.solve(SMALL, checkpoint=tmp_path / "state", time_limit=0)
    assert (stopped.status, stopped.lower_bound) == ("feasible", pytest.approx(loose.lower_bound))
    assert mirsolve.solve(SMALL, checkpoint=tmp_path / "state").gap <= 1e-4


def test_a_start_gives_no_bound():
    proved = mirsolve.solve(SMALL)
    assert mirsolve.solve(SMALL, start=proved, time_limit=0).lower_bound == 0


@pytest.mark.parametrize(
    ("problem", "keywords", "named"),
    [
        (replace(SMALL, labels=np.nextafter(SMALL.labels, 9)), {}, "other data"),
        (replace(SMALL, weights=np.ones(30)), {}, "--weight"),
        (SMALL, {"loss": "l1"}, "--loss"),
        (SMALL, {"intercept": False}, "--no-intercept"),
        (SMALL, {"bounds": {"x1": (0, 1)}}, "--bound"),
        (SMALL, {"ridge": 0.1}, "--ridge"),
        (SMALL, {"unmatched_cost": 1}, "--unmatched-cost"),
        (SMALL, {"method": "search"}, "cannot honour --checkpoint"),
    ],
)
def test_another_subject_is_refused_and_the_file_left_alone(problem, keywords, named, tmp_path):
    mirsolve.solve(SMALL, checkpoint=(state := tmp_path / "state"))
    before = state.read_bytes()
    with pytest.raises(mirsolve.InputError, match=named):
        mirsolve.solve(problem, checkpoint=state, **keywords)
    assert state.read_bytes() == before


def archive(**arrays):
    np.savez(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def test_other_files_are_refused_and_left_alone(tmp_path):
    mirsolve.solve(SMALL, checkpoint=(state := tmp_path / "state"))
    whole = state.read_bytes()
    contents = {
        whole[:-40]: "damaged",
        whole.replace(b'"lower_bound": 0.0', b'"lower_bound": 0.9'): "damaged",
        b"bag,label,x\n": "not a checkpoint",
        archive(index=np.array([{}], object)): "not a checkpoint",
        archive(index=np.frombuffer(b'{"format_version": 99}', np.uint8)): "Upgrade",
    }
    for content, cause in contents.items():
        state.write_bytes(content)
        with pytest.raises(mirsolve.InputError, match=cause):
            mirsolve.solve(SMALL, checkpoint=state)
        assert state.read_bytes() == content


def test_a_save_that_fails_does_not_cost_the_result(tmp_path, caplog):
    (folder := tmp_path / "folder").mkdir()
    result = mirsolve.solve(SMALL, checkpoint=folder / "state", on_progress=lambda _: shutil.rmtree(folder, True))
    assert result.status == "optimal"
    assert "Cannot write" in caplog.text


@pytest.mark.parametrize("name", ["boxes", "primaries"])
def test_stored_checkpoints_go_on(name, tmp_path):
    """Never regenerate them."""
    problem, state = mirsolve.read(STORED / "problem.json"), shutil.copy(STORED / f"{name}.checkpoint", tmp_path)
    (remainder,) = load(state, problem).searches.remainders[name.upper()]
    assert len(remainder.parts[0]) > 1
    resumed = mirsolve.solve(problem, checkpoint=state, threads=1)
    assert resumed.status == "optimal"
    assert resumed.objective == pytest.approx(mirsolve.solve(problem).objective, rel=1e-4)

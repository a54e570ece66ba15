import re
from pathlib import Path

import pytest

import mirsolve
from mirsolve.base.errors import InputError
from mirsolve.benchmarking.outcomes import Failure, Outcome, failure
from mirsolve.benchmarking.planning import plan
from mirsolve.benchmarking.store import Store, locked

SUITES = sorted((Path(__file__).parents[2] / "benchmarks").glob("*.toml"))
PLANTED = '[[problems]]\ngenerate = "planted"\n'


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name)


def tasks(*paths, methods="pir", read=None, **options):
    return plan(paths, methods, options, read or {}, Path("out"))


def test_a_folder_gives_its_problems_and_nothing_else():
    touch("d/p10.csv", "d/p2.csv", "d/p2.truth.json", "d/p2.test.csv", "d/README", "d/.git/x", "d/alone.test.csv")
    touch("d/a/same.cnf", "d/b/same.cnf", "d/old/batch.json", "d/old/runs.csv", "d/old/rows/1.json", "d/[x].csv")
    names = [task.instance.name for task in tasks("d")]
    assert names == ["[x].csv", "a/same.cnf", "alone.test.csv", "b/same.cnf", "p2.csv", "p10.csv"]
    assert [task.instance.name for task in tasks("d/p*", "d/[x].csv")] == ["p2.csv", "p10.csv", "[x].csv"]


def test_what_solve_and_fit_save_beside_a_problem_is_no_problem():
    Path("d").mkdir()
    problem = mirsolve.generate("planted", bags=8)
    mirsolve.solve(problem, certificate="d/proof", checkpoint="d/state.npz").save("d/result.json")
    mirsolve.fit(problem, held_out=0).save("d/model.json")
    for path in Path("d").iterdir():
        with pytest.raises(InputError, match="is not a problem file, but a"):
            mirsolve.read(path)
    mirsolve.write(problem, "d/p.json")
    mirsolve.write(problem, "d/p.npz")
    assert [task.instance.name for task in tasks("d")] == ["p.json", "p.npz"]


def test_the_key_follows_contents_and_options_but_not_spelling():
    touch("a.csv")
    key = tasks("a.csv", time_limit=5)[0].key
    assert tasks(Path("a.csv").resolve(), methods=" PIR ", time_limit=5.0, loss="L2", threads=1)[0].key == key
    changes = [{"loss": "l1"}, {"seed": 1}, {"gap": 0.1}, {"methods": "pir:polish"}, {"read": {"bag": "b"}}]
    keys = {key, tasks("a.csv")[0].key, *(tasks("a.csv", time_limit=5, **change)[0].key for change in changes)}
    Path("a.csv").write_text("changed")
    assert len(keys | {tasks("a.csv", time_limit=5)[0].key}) == 8


def test_a_suite_expands_and_the_narrower_option_wins():
    Path("s.toml").write_text(
        'methods = ["bnb", { method = "pir", name = "P", polish = true, time_limit = 3 }]\ntime_limit = 1\n'
        f"{PLANTED}parameters = {{ bags = [5, 6], seed = [0, 1] }}\nseeds = 2\n"
        f'{PLANTED}time_limit = 2\nmethods = ["P", "search"]\n',
        encoding="utf-16",
    )
    planned = tasks("s.toml", methods=None)
    assert len({task.key for task in planned}) == 4 * 2 * 2 + 2
    assert {task.label: task.limits["time_limit"] for task in planned} == {"bnb": 1, "P": 3, "search": 2}
    forced = tasks("s.toml", methods="P", time_limit=9)
    assert {(task.method, task.settings["polish"], task.limits["time_limit"]) for task in forced} == {("pir", True, 9)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods = [", "not valid TOML"),
        ("time_limit = 1", "lists no problems"),
        ("format_version = 2\n" + PLANTED, "Upgrade"),
        (PLANTED + "timelimit = 1", "number 1: The linear model has no option 'timelimit'"),
        (PLANTED + 'injective = "no"', "true or false"),
        (PLANTED + 'time_limit = "1m"', "It must be a number"),
        (PLANTED + "seeds = 0", "count"),
        (PLANTED + "parameters = { bag = 3 }", "no parameter 'bag'"),
        (PLANTED + "parameters = { bags = [] }", "combinations"),
        (PLANTED + 'methods = ["bb"]', "Unknown method 'bb'"),
        (PLANTED + 'methods = ["bnb:loss=l1"]', "cannot differ in loss"),
        (PLANTED + 'methods = ["bnb", { method = "pir", name = "bnb" }]', "Two methods"),
        ('[[problems]]\nfiles = "*.csv"', "No problem file"),
        ('[[problems]]\nfiles = "s.toml"\nread = { bags = 1 }', "no reading option 'bags'"),
    ],
)
def test_a_bad_suite_is_refused_with_its_cause(text, message):
    Path("s.toml").write_text(text)
    with pytest.raises(InputError, match=f"s.toml.*{re.escape(message)}"):
        tasks("s.toml", methods=None)


@pytest.mark.parametrize("suite", SUITES, ids=lambda path: path.stem)
def test_the_published_suites_need_no_files(suite):
    planned = tasks(suite, methods=None)
    assert planned
    assert not any(task.instance.files for task in planned)


def test_the_store_repeats_only_what_is_new_or_asked_for():
    def finish(planned, retry=False):
        with locked(Path("out")):
            store = Store(Path("out"))
            waiting = store.register(planned, retry)
            for task in waiting:
                bad = task.instance.name == "bad.csv"
                store.save(task, failure(Failure.ERROR, "no") if bad else Outcome({"status": "feasible"}))
            return [task.instance.name for task in waiting], [row["current"] for row in store.rows()]

    touch("a.csv", "bad.csv")
    assert finish(tasks("*.csv")) == (["a.csv", "bad.csv"], [True, True])
    assert finish(tasks("*.csv")) == ([], [True, True])
    assert finish(tasks("*.csv"), retry=True) == (["bad.csv"], [True, True])
    assert finish(tasks("a.csv", methods="bnb")) == (["a.csv"], [True, True, True])
    assert finish(tasks("a.csv", time_limit=1)) == (["a.csv"], [False, True, True, True])
    Path("a.csv").write_text("changed")
    assert finish(tasks("a.csv")) == (["a.csv"], [False, True, False, False, True])


def test_a_folder_that_is_busy_foreign_or_newer_is_refused():
    with locked(Path("out")), pytest.raises(InputError, match="Another batch"), locked(Path("out")):
        pass
    touch("out/runs.csv")
    with pytest.raises(InputError, match="would be replaced"), locked(Path("out")):
        pass
    Path("out/batch.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        Store(Path("out"))

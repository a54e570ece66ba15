"""One proof on a Dask cluster of this machine."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

import mirsolve
from mirsolve.base import build
from mirsolve.linear.long_proofs import cluster, dealer, proof

distributed = pytest.importorskip("distributed")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
PROBLEM = mirsolve.generate("planted", bags=200, features=5, noise=0.4, seed=1)


@pytest.fixture
def local(monkeypatch):
    """Its workers are threads of this process, which spares them loading the kernels."""
    monkeypatch.setattr(proof, "LOCAL_SECONDS", 0.002)
    monkeypatch.setattr(cluster, "ROLL_CALL_SECONDS", 0.1)
    options = {"processes": False, "protocol": "tcp://", "threads_per_worker": 1, "silence_logs": logging.CRITICAL}
    with distributed.LocalCluster(n_workers=1, scheduler_port=0, **options, **LOOPBACK) as local:
        yield local


def after_tasks(monkeypatch, count, act):
    """Act, on another thread, once so many tasks have been dealt. Returns the list of tasks."""
    deal, tasks = dealer.Dealer.deal, []

    def counting(*arguments):
        if (dealt := deal(*arguments)) is not None:
            tasks.append(dealt)
            if len(tasks) == count:
                with ThreadPoolExecutor() as pool:
                    pool.submit(act).result()
        return dealt

    monkeypatch.setattr(dealer.Dealer, "deal", counting)
    return tasks


def assert_optimal(result):
    assert result.status == "optimal"
    assert result.objective == pytest.approx(mirsolve.solve(PROBLEM).objective, rel=1e-4)


def test_a_proof_survives_losing_its_only_worker_and_goes_on_with_new_ones(local, monkeypatch, tmp_path, caplog):
    def replace_the_worker():
        local.sync(local.workers[0].close)
        local.scale(3)

    tasks = after_tasks(monkeypatch, 2, replace_the_worker)
    assert_optimal(mirsolve.solve(PROBLEM, scheduler=local.scheduler_address, checkpoint=tmp_path / "state"))
    assert len(tasks) > 2
    assert "goes on here" not in caplog.text
    assert mirsolve.solve(PROBLEM, checkpoint=tmp_path / "state").nodes == 0


def test_a_proof_goes_on_here_if_the_cluster_fails(local, monkeypatch, caplog):
    def fail():
        raise OSError("The scheduler is gone.")

    after_tasks(monkeypatch, 2, fail)
    assert_optimal(mirsolve.solve(PROBLEM, scheduler=local.scheduler_address))
    assert "goes on here" in caplog.text


def test_workers_of_another_version_are_refused(local, monkeypatch):
    monkeypatch.setattr(distributed.Client, "run", lambda _, __, workers, **___: dict.fromkeys(workers, "another"))
    with pytest.raises(mirsolve.InputError, match="another version"):
        mirsolve.solve(PROBLEM, scheduler=local.scheduler_address)
    with pytest.raises(mirsolve.MirsolveError, match="another version"):
        build.call_in_build("another", "builtins:print", b"", b"")

"""A dealer's tasks on the workers of a Dask cluster, which may come and go."""

import logging
import pickle
import threading
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, Queue
from typing import Any

from mirsolve.base.build import build, call_in_build
from mirsolve.base.errors import InputError
from mirsolve.linear.long_proofs.dealer import Dealer, Receipt

LOG = logging.getLogger("mirsolve.solving")
ROLL_CALL_SECONDS, TICK_SECONDS = 1.0, 0.02
PERFORM = "mirsolve.linear.long_proofs.tasks:perform"


class Cluster:
    """Each task names its worker, so that only those that have shown the same build of mirsolve get any."""

    def __init__(self, client: Any) -> None:
        self.failure: Exception | None = None
        self._client = client
        self._threads: dict[str, int] = {}
        self._refused: set[str] = set()
        if strangers := self._call_roll():
            raise InputError(
                f"The worker {strangers[0]} has another version of mirsolve, or none. Install this one on every "
                "worker, and start them again."
            )
        if not self._threads:
            LOG.warning("The cluster has no workers yet. The proof waits for them until the time limit.")

    @contextmanager
    def serving(self, dealer: Dealer) -> Iterator[None]:
        """Keep the workers busy meanwhile. Should the cluster fail, `failure` says why."""
        ended = threading.Event()
        thread = threading.Thread(target=self._serve, args=(dealer, ended), daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join(ROLL_CALL_SECONDS)  # It may be waiting for a scheduler that is gone.

    def _serve(self, dealer: Dealer, ended: threading.Event) -> None:
        running: dict[Any, tuple[str, Receipt]] = {}
        done: Queue[Any] = Queue()
        try:
            # Unlike scattered data, the result of a task outlives the worker that held it.
            job = self._submit(bytes, pickle.dumps(dealer.job))
            called = refreshed = time.monotonic()
            while not ended.is_set():
                self._fill(dealer, job, running, done)
                with suppress(Empty):
                    future = done.get(timeout=TICK_SECONDS)
                    if future in running and not ended.is_set():
                        worker, receipt = running.pop(future)
                        dealer.settle(receipt, self._report(future, worker))
                if time.monotonic() > refreshed + TICK_SECONDS:
                    dealer.refresh()
                    refreshed = time.monotonic()
                if time.monotonic() > called + ROLL_CALL_SECONDS:
                    for stranger in self._call_roll():
                        LOG.warning("The worker %s has another version of mirsolve, and gets no work.", stranger)
                    for future in [future for future, (worker, _) in running.items() if worker not in self._threads]:
                        dealer.settle(running.pop(future)[1], None)
                        future.release()
                    called = time.monotonic()
        except Exception as error:
            self.failure = None if ended.is_set() else error

    def _fill(self, dealer: Dealer, job: Any, running: dict[Any, tuple[str, Receipt]], done: Queue[Any]) -> None:
        idle = list((Counter(self._threads) - Counter(worker for worker, _ in running.values())).elements())
        while idle and (dealt := dealer.deal(len(idle), sum(self._threads.values()))) is not None:
            worker = idle.pop()
            future = self._submit(call_in_build, build(), PERFORM, job, pickle.dumps(dealt[1]), workers=[worker])
            running[future] = worker, dealt[0]
            future.add_done_callback(done.put)

    def _submit(self, *call: Any, **options: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(*call, pure=False, **options)

    def _report(self, future: Any, worker: str) -> Any:
        """None if the task is lost."""
        try:
            # Its worker may die before the answer is fetched, and the task would then wait for that worker for ever.
            return future.result(timeout=10 * ROLL_CALL_SECONDS)
        except TimeoutError:
            return None
        except Exception as error:
            if self._client.status != "running":
                raise
            LOG.warning("The worker %s failed, and gets no more work: %r", worker, error)
            self._refused.add(worker)
            self._threads.pop(worker, None)
            return None
        finally:
            future.release()

    def _call_roll(self) -> list[str]:
        """Admit the workers that have joined, and forget those that have left. Returns those that are refused."""
        present = self._client.nthreads()
        joined = sorted(present.keys() - self._threads.keys() - self._refused)
        builds = self._client.run(build, workers=joined, on_error="return") if joined else {}
        # One that could not be reached is asked again next time.
        strangers = [worker for worker, own in builds.items() if own != build() and not isinstance(own, OSError)]
        self._refused.update(strangers)
        self._threads = {w: n for w, n in present.items() if w in self._threads or builds.get(w) == build()}
        return strangers

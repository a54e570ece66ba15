import subprocess
import sys
import time

import psutil
import pytest


@pytest.fixture
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 300
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return value

    return wait


@pytest.fixture
def launch():
    """Start `python -m ...`, and end it with its children after the test."""
    started = []

    def start(*arguments, **settings):
        command = [sys.executable, "-m", *map(str, arguments)]
        started.append(psutil.Popen(command, stdin=subprocess.DEVNULL, **settings))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            for each in [process, *process.children(recursive=True)]:
                each.kill()
            process.wait()

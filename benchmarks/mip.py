"""Time `bnb` against each MIP back end, as the textbook has it and with mirsolve's box and start, on one thread.

python benchmarks/mip.py [FILE]

The default problem is planted, with 20 bags of 3 instances and 3 features.
"""

import sys
from importlib.util import find_spec

import mirsolve

TIME_LIMIT = 20.0
BNB_RUNS = 21
BACKENDS = ["highs", "cpsat"] + ["scip"] * (find_spec("pyscipopt") is not None)


def solve(problem: mirsolve.Problem, method: str, loss: str, **settings: bool) -> mirsolve.Result:
    result = mirsolve.solve(problem, method=method, loss=loss, threads=1, time_limit=TIME_LIMIT, **settings)
    if faults := mirsolve.verify(problem, result):
        sys.exit(f"{method}, {loss}: {faults[0]}")
    return result


def report(result: mirsolve.Result, model: str, bnb: mirsolve.Result) -> None:
    unfinished = "over " * (result.stop_reason == "time limit")
    numbers = f"{result.objective:.6g} | {result.seconds:.3g} | {unfinished}{result.seconds / bnb.seconds:,.0f}x"
    print(f"| {result.loss} | {result.method} | {model} | {result.status} | {numbers} |", flush=True)


def main() -> None:
    if len(sys.argv) > 1:
        problem = mirsolve.read(sys.argv[1])
    else:
        problem = mirsolve.generate("planted", bags=20, size=3, features=3, noise=0.1, seed=0)
    warm_up = mirsolve.generate("planted", bags=6, size=2, features=1, seed=0)
    print("| loss | method | model | status | objective | seconds | bnb's speed-up |\n" + "| --- " * 7 + "|")
    for loss in ("l1", "l2"):
        runs = sorted((solve(problem, "bnb", loss) for _ in range(BNB_RUNS)), key=lambda result: result.seconds)
        bnb = runs[BNB_RUNS // 2]
        report(bnb, f"median of {BNB_RUNS}", bnb)
        for method in BACKENDS:
            for model, textbook in (("textbook", True), ("proved box and start", False)):
                solve(warm_up, method, loss)  # A back end that was stopped at the limit has to start again.
                report(solve(problem, method, loss, textbook=textbook), model, bnb)


if __name__ == "__main__":
    main()

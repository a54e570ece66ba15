"""The big-M model on HiGHS and CP-SAT reaches the optimum that mirsolve's own search proves."""

import mirsolve

problem = mirsolve.generate("planted", bags=10, size=3, features=2, seed=1)
for loss in ("l1", "l2"):
    for method in ("bnb", "highs", "cpsat"):
        result = mirsolve.solve(problem, method=method, loss=loss)
        print(f"{loss} {method:5} {result.status} {result.objective:.4g}")

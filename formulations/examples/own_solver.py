"""The model is ordinary Pyomo. Here it minimises the largest error, which `solve_model` does not offer."""

import pyomo.environ as pyo

import mirsolve

problem = mirsolve.generate("planted", bags=8, size=2, features=2, seed=1)
# Another objective has another optimum, so choose the box yourself.
model = mirsolve.build_model(problem, loss="l1", coef_bound=3)
model.worst = pyo.Var()
model.covers = pyo.Constraint(model.bags, rule=lambda model, bag: model.worst >= model.error[bag])
model.loss.deactivate()
model.largest_error = pyo.Objective(expr=model.worst)

outcome = pyo.SolverFactory("highs").solve(model)
print(f"{outcome.solver.termination_condition}: the largest error is {model.worst.value:.4g}")

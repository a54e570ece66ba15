"""A sign, a forbidden link and sparsity, each added to the one before."""

import pyomo.environ as pyo

import mirsolve

BOUND = 3.0


def show(title: str, model: pyo.ConcreteModel) -> mirsolve.Result:
    result = mirsolve.solve_model(model)
    coefficients = {name: round(variable.value, 3) for name, variable in model.coefficient.items()}
    print(f"{title}: {result.status} {result.objective:.4g} {coefficients}")
    return result


problem = mirsolve.generate("planted", bags=8, size=2, features=2, seed=1)
model = mirsolve.build_model(problem, loss="l1", coef_bound=BOUND)
show("as built", model)

model.coefficient["x1"].setub(0)
first = show("x1 cannot raise the label", model).assignment[0]

model.primary[first["bag"], first["instance"]].fix(0)
show("one link forbidden", model)

model.used = pyo.Var(model.features, domain=pyo.Binary)
model.switch = pyo.ConstraintList()
for name in model.features:
    model.switch.add(model.coefficient[name] <= BOUND * model.used[name])
    model.switch.add(model.coefficient[name] >= -BOUND * model.used[name])
model.sparse = pyo.Constraint(expr=sum(model.used.values()) <= 1)
show("one feature at most", model)

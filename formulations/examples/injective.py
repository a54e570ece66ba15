"""Where bags overlap, the plain optimum may use an instance twice. The injective one may not, and costs more."""

import mirsolve

bags = {"a": ["p", "q"], "b": ["p", "r"], "c": ["r", "s"], "d": ["s", "t"], "e": ["q", "t", "u"]}
labels = [1.0, 1.1, 3.0, 5.2, 6.9]
feature = {"p": 1.0, "q": 2.0, "r": 3.0, "s": 5.0, "t": 7.0, "u": 8.0}
problem = mirsolve.Problem.from_bags(
    [[[feature[name]] for name in names] for names in bags.values()],
    labels,
    bag_ids=list(bags),
    instance_ids=list(bags.values()),
)
for injective in (False, True):
    result = mirsolve.solve(problem, method="highs", injective=injective)
    primaries = [entry["instance"] for entry in result.assignment]
    print(f"injective={injective}: {result.status} {result.objective:.4g}, primaries {primaries}")

"""Seeded problems whose bags share the instances of their block."""

from dataclasses import replace

import numpy as np
from awkward import columns_of

from mirsolve import Problem
from mirsolve.data.problem import Truth

# How the blocks differ from square ones in which every bag lists every instance, and the terms of the objective.
SHAPES = {
    "square": ({}, []),
    "spare rows": ({"spare": 1}, []),
    "partial lists": ({"listed": 0.6}, []),
    "partial lists and spare rows": ({"listed": 0.6, "spare": 1}, []),
    "label's column": ({"own": True}, []),
    "label's column and spare rows": ({"own": True, "spare": 1}, []),
    "unmatched": ({}, ["unmatched"]),
    "costs": ({}, ["cost"]),
    "weights": ({"own": True}, ["weight"]),
    "ridge and known links": ({}, ["ridge", "known"]),
    "linkage": ({"own": True, "spare": 1, "listed": 0.7}, ["cost", "unmatched"]),
}


def blocked_problem(random, sizes, kinds=("gaussian", "gaussian"), spare=0, listed=1.0, own=False, noise=0.3):
    """A block for each of the `sizes`. Returns the problem, with its truth, and the one that its columns mean."""
    count = sum(sizes) + spare * len(sizes)
    parts = [columns_of(kind, random, count) for kind in kinds]
    coefficients = np.array([value for part in parts for value in part.coefficients] + [0.7] * own)
    members, primaries, first = [], [], 0
    for size in sizes:
        for primary in range(first, first + size):
            block = random.permutation(np.arange(first, first + size + spare))
            members.append(block[(block == primary) | (random.random(len(block)) < listed)])
            primaries.append(list(members[-1]).index(primary))
        first += size + spare
    owns, problems, labels = random.normal(size=(len(members), int(own))), [], None
    for columns in ([part.values for part in parts], [part.meant or part.values for part in parts]):
        table = np.column_stack([column for some in columns for column in some])
        bags = [np.hstack([table[rows], np.tile(row, (len(rows), 1))]) for rows, row in zip(members, owns, strict=True)]
        if labels is None:
            labels = np.array([bag[primary] @ coefficients for bag, primary in zip(bags, primaries, strict=True)])
            labels += 0.5 + noise * random.normal(size=len(bags))
        problems.append(Problem.from_bags(bags, labels, instance_ids=members))
    return replace(problems[0], truth=Truth(problems[0].offsets[:-1] + primaries, coefficients, 0.5)), problems[1]

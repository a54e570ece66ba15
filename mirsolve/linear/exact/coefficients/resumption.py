"""A search on coefficients to its remainder, and back.

A box's row holds its lower and then its upper corner in (u, t). The anchor is the origin, followed by the unit.
"""

import numpy as np

from mirsolve.linear.exact.coefficients.box_search import BoxSearch, FlatSubproblems
from mirsolve.linear.exact.remainder import Remainder, Subtrees
from mirsolve.linear.presolve.recipe import Recipe
from mirsolve.linear.run import Run
from mirsolve.linear.subproblem import Subproblem


def remainder_of(search: BoxSearch, run: Run) -> Remainder:
    searches, parts = [search, *search.flats.open], []
    for each in searches:
        anchor = np.append(each.coordinates.origin, each.coordinates.unit)
        parts.append(Subtrees(*each.open_boxes(), anchor, None if each.run is run else Recipe.of(each.run.design)))
    floor = min(search.flats.closed_bound, *(min(each.frontier.unresolved, each.run.cutoff) for each in searches))
    return Remainder(parts, floor, search.flats.covered.copy())


def resumed(remainder: Remainder, run: Run) -> BoxSearch:
    search = _resumed(remainder.parts[0], run, None)
    search.frontier.abandon(remainder.floor)
    search.flats.covered = remainder.covered.copy()
    search.flats.open = [_resumed(part, search.run, search.flats) for part in remainder.parts[1:]]
    return search


def _resumed(part: Subtrees, run: Run, flats: FlatSubproblems | None) -> BoxSearch:
    run = run if part.recipe is None else Subproblem(part.recipe.build(run.design), run)
    search = BoxSearch(run, float(part.anchor[-1]), flats=flats, origin=part.anchor[:-1])
    search.start_from(part.rows, part.bounds)
    return search

"""Columns that others reproduce. Inner products only suggest them: each is then checked in every row of the data."""

import numpy as np

from mirsolve.base.arrays import Flags, Floats, Ints
from mirsolve.base.products import accurate_product, shifted_rows
from mirsolve.linear.presolve.columns import Profile, TableRows

# A dependency must hold in each row to this share of that row's terms: 15 digits, or a few roundings of whole numbers.
ROUNDING, WHOLE_ROUNDING = 1e-14, 1e-15
# Of a dependency's columns, one is dropped whose own values, or this share of its floor, cover the mismatch.
FLOOR_SHARE = 1e-12
# These affect only which dependencies are found.
SUSPECT, SPURIOUS, MOST_REORDERINGS = 1e-13, 1e-11, 3
# Among few columns, a least singular value above this shows soonest that there is none.
CLEAR, FEW_COLUMNS = 1e-6, 50


def redundant_columns(rows: TableRows, profile: Profile, triangle: Floats, intercept: bool, free: Flags) -> Flags:
    """The features that the intercept and the kept `free` features reproduce. Of equal choices, the last goes."""
    width = len(free)
    offsets = 1 + np.abs(profile.centre) / profile.scale
    if width < len(triangle) <= FEW_COLUMNS and np.linalg.svd(triangle, compute_uv=False)[-1] > CLEAR * offsets.max():
        return np.zeros(width, bool)
    # Columns with a large offset or wild values carry the most rounding, so they are the ones to drop.
    offset_class = np.log10(offsets) // 3
    ranks = np.where(profile.wild, 9.0, offset_class) - 20 * profile.faint
    for _ in range(MOST_REORDERINGS + 1):
        order = np.lexsort((ranks, ~free))
        order = np.append(width, order) if intercept else order
        suspects, recipes, rank = _suspects(rows, profile, triangle, order, np.append(free, True))
        redundant = np.zeros(width, bool)
        # As many independent columns as rows reproduce any other.
        if rank == len(rows.numbers) and not (profile.wild | profile.faint).any():
            redundant[suspects] = True
        if not len(suspects) or redundant.any():
            break
        holds, harmless = _check(rows, profile, suspects, recipes)
        for place in np.flatnonzero(~holds):
            holds[place], harmless[place] = _check_refined(rows, profile, suspects[place], recipes[:, place], intercept)
        redundant[suspects[holds]] = True
        if not len(unfit := suspects[holds & ~harmless]):
            break
        ranks[unfit] = ranks.min() - 1
    return redundant


def _suspects(
    rows: TableRows, profile: Profile, triangle: Floats, order: Ints, free: Flags
) -> tuple[Ints, Floats, int]:
    """Gram-Schmidt in the given order. Returns the columns that the earlier ones seem to reproduce, and their rank.

    Each suspect has a recipe: factors on the user's columns and last a constant, which sum to about 0 in each row.
    """
    scale, centre = np.append(profile.scale, 1.0), np.append(profile.centre, 0.0)
    # Rounding errors scale with the stored values, not with the shifted ones.
    magnitudes = np.linalg.norm(triangle + np.outer(triangle[:, -1], centre / scale), axis=0)
    lengths = np.linalg.norm(triangle, axis=0)
    units, mixtures = np.zeros((len(triangle), len(triangle))), np.zeros((len(triangle), len(scale)))
    suspects, recipes, rank = [], [], 0
    for column in order:
        rows.check()
        rest, recipe = triangle[:, column].copy(), np.zeros(len(scale))
        recipe[column] = 1.0
        for _ in range(2):
            overlaps = units[:rank] @ rest
            rest -= overlaps @ units[:rank]
            recipe -= overlaps @ mixtures[:rank]
        length = np.linalg.norm(rest)
        if rank < len(triangle) and length > SUSPECT * np.linalg.norm(recipe * magnitudes):
            if free[column]:
                units[rank], mixtures[rank] = rest / length, recipe / length
                rank += 1
        elif column < len(scale) - 1:
            recipe[np.abs(recipe) * lengths < SPURIOUS * lengths[column]] = 0.0
            recipe /= scale
            recipe[-1] -= recipe @ centre
            suspects.append(column)
            recipes.append(recipe)
    return np.array(suspects, np.int64), np.array(recipes).T, rank


def _check(rows: TableRows, profile: Profile, suspects: Ints, recipes: Floats) -> tuple[Flags, Flags]:
    """Whether each recipe holds in every row, and whether its suspect's own rounding covers the mismatch."""
    holds, harmless = np.ones((2, len(suspects)), bool)
    own_factors = np.abs(recipes[suspects, np.arange(len(suspects))])
    for _, values in rows.chunks():
        mismatches, sizes = np.abs(values @ recipes[:-1] + recipes[-1]), np.abs(values)
        rounding = sizes * np.where((values == np.rint(values)) & (sizes < 2.0**53), WHOLE_ROUNDING, ROUNDING)
        holds &= (mismatches <= rounding @ np.abs(recipes[:-1]) + WHOLE_ROUNDING * np.abs(recipes[-1])).all(axis=0)
        own_rounding = ROUNDING * sizes[:, suspects] + FLOOR_SHARE * profile.floor[suspects]
        harmless &= (mismatches <= own_factors * own_rounding).all(axis=0)
    return holds, harmless


def _check_refined(
    rows: TableRows, profile: Profile, suspect: int, recipe: Floats, intercept: bool
) -> tuple[bool, bool]:
    """`_check`, after fitting the recipe again with each row weighted by its own terms, with and without a constant."""
    support = np.append(suspect, np.setdiff1d(np.flatnonzero(recipe[:-1]), suspect))
    values, zeros = rows.features[np.ix_(rows.numbers, support)], np.zeros(len(support))
    narrow = rows._replace(features=values, numbers=np.arange(len(values)))
    for constant in (False, True)[: 1 + intercept]:
        refined = np.append(recipe[support], recipe[-1] * constant)
        table = shifted_rows(values, zeros)
        for _ in range(2):
            terms = np.maximum(np.abs(table) @ np.abs(refined), 1e-200)
            others = table[:, 1 : len(support) + constant] / terms[:, None]
            units = np.abs(others).max(axis=0).clip(1e-200)
            mismatches = accurate_product(values, zeros, refined[:, None])[:, 0] / terms
            refined[1 : len(support) + constant] -= np.linalg.lstsq(others / units, mismatches)[0] / units
        floors = profile._replace(floor=profile.floor[support])
        holds, harmless = _check(narrow, floors, np.zeros(1, np.int64), refined[:, None])
        if holds[0]:
            return True, bool(harmless[0])
    return False, False

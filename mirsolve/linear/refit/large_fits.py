"""Fits of given primaries where the exact kernels would take long: many bags, or many features."""

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.engine.bags import Bags
from mirsolve.linear.refit.least_absolute import fit_deviations

# The normal equations are used only if no column lies closer than this to the span of those before it.
WELL_POSED = 1e-3
THINNING = 8
# An iterative fit reads about this many entries.
ITERATIVE_ENTRIES = 2e8


def fit_normal_equations(bags: Bags, primaries: Ints, beta: Floats) -> bool:
    """Move `beta` to the least-squares fit, unless that is ill-posed or breaks a bound."""
    features = bags.features[primaries]
    gram = features.T @ features
    try:
        if not (np.linalg.cholesky(gram).diagonal() > WELL_POSED * np.sqrt(gram.diagonal())).all():
            return False
    except np.linalg.LinAlgError:
        return False
    fitted = beta.copy()
    for _ in range(2):  # The second step recovers the digits that the Gram matrix loses.
        fitted += np.linalg.solve(gram, (bags.targets[primaries] - features @ fitted) @ features)
    if (bags.clip(fitted) != fitted).any():
        return False
    beta[:] = fitted
    return True


def undecided_rows(count: int, width: int) -> int:
    """How many residuals to leave free to change sign."""
    return min(int(3 * (count * width) ** 0.5) + 100, count)


def fit_many_deviations(bags: Bags, primaries: Ints, beta: Floats) -> None:
    """Move `beta` to the L1 fit, by solving on the rows near it (Portnoy and Koenker, 1997).

    The rows far above it are summed into one, and so are those far below. That never raises the loss, and leaves it
    as it was while they keep their signs. So if they do, the small problem's optimum is the whole one's.
    """
    count, kept = len(primaries), undecided_rows(len(primaries), bags.width)
    if 3 * kept > count:
        fit_deviations(bags, primaries, beta)
        return
    features, labels = bags.features[primaries], bags.targets[primaries]
    thinned = False
    while kept < count:
        residuals = labels - features @ beta
        signs = np.where(residuals < 0, -1.0, 1.0)
        signs[np.argpartition(np.abs(residuals), kept)[:kept]] = 0.0
        fitted = beta.copy()
        while np.count_nonzero(signs) > count - 2 * kept:
            near, sums = signs == 0, np.stack([signs > 0, signs < 0]).astype(np.float64)
            small = bags._replace(
                features=np.vstack([features[near], sums @ features]), targets=np.append(labels[near], sums @ labels)
            )
            fit_deviations(small, np.arange(len(small.targets)), fitted)
            # The margin passes the rounding errors of an exact fit.
            flipped = signs * (labels - features @ fitted) < -1e-13
            if not flipped.any():
                beta[:] = fitted
                return
            signs[flipped] = 0.0
        if not thinned:
            # The start was too far off to tell the signs. The fit of a sample is nearer.
            fit_many_deviations(bags, primaries[::THINNING].copy(), beta)
        kept, thinned = 2 * kept, True
    fit_deviations(bags, primaries, beta)


def approach_fit(bags: Bags, primaries: Ints, beta: Floats) -> Floats:
    """A model nearer to the best fit, in bounded time: a few iterations on one reweighted least-squares problem."""
    from scipy.sparse.linalg import lsqr

    features = bags.features[primaries]
    residuals = bags.targets[primaries] - features @ beta
    if bags.power == 1:
        shares = (np.abs(residuals) + 0.01 * np.abs(residuals).mean() + 1e-12) ** -0.5
        features *= shares[:, None]
        residuals *= shares
    features[:, np.where(residuals @ features > 0, beta >= bags.upper, beta <= bags.lower)] = 0.0
    step = lsqr(features, residuals, atol=1e-12, btol=1e-12, iter_lim=int(ITERATIVE_ENTRIES / features.size) + 2)[0]
    return bags.clip(beta + step)

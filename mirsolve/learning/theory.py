"""The generalisation bound of Chauhan et al. (2024), section 3."""

from mirsolve.base.errors import InputError


def instance_error_bound(bag_loss: float, bag_size: int, label_range: float = 1.0) -> float:
    """Corollary 3.2: a bound on the mean squared error on instances, given the least mean squared loss on bags.

    It is (16 bag_loss)^(1/(2k+1)) R^((8k+1)/(2k+1)), for bags of k i.i.d. instances, noiseless labels, and labels and
    predictions in [0, R] with R >= 1. It holds with high probability once there are as many bags as Theorem 3.1
    asks for, a number with an unstated constant. A value above R^2 says nothing.
    """
    if not (bag_loss >= 0 and bag_size >= 1 and label_range >= 1):
        raise InputError("The bound needs bag_loss >= 0, bag_size >= 1 and label_range >= 1.")
    root = 2 * bag_size + 1
    return float((16 * bag_loss) ** (1 / root) * label_range ** ((8 * bag_size + 1) / root))

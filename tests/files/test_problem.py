import numpy as np
import pytest

from mirsolve import InputError, Problem, generate

BAGS = [[[1.0], [2.0]], [[3.0]], [[4.0], [5.0]]]
COLUMNS = {
    "cost": [[0, 1], [2], [3, 4]],
    "score": [[0.1, 0.2], [0.3], [0.4, 1]],
    "weight": [1, 0, 3],
    "known": [[True, None], [np.nan], [False, None]],
}


@pytest.mark.parametrize("bags", [[2, 0], ["c", "a"], slice(None, None, -2)])
def test_a_selection_keeps_every_field(bags):
    part = Problem.from_bags(BAGS, [1, 2, 3], bag_ids="abc", **COLUMNS).select(bags)
    assert (part.bag_ids.tolist(), part.labels.tolist(), part.weights.tolist()) == (["c", "a"], [3, 1], [3, 1])
    assert (part.features.ravel().tolist(), part.costs.tolist()) == ([4, 5, 1, 2], [3, 4, 0, 1])
    assert (part.scores.tolist(), part.known.tolist()) == ([0.4, 1, 0.1, 0.2], [0, -1, 1, -1])


def test_a_selection_keeps_the_truth():
    problem = generate("planted", bags=20, size=3)
    mask = problem.labels > 0
    part = problem.select(mask)
    assert (part.features[part.truth.primaries] == problem.features[problem.truth.primaries[mask]]).all()


@pytest.mark.parametrize(("bags", "message"), [([3], "from 0 to 2"), (["z"], "no bag 'z'"), ([], "No bag")])
def test_a_wrong_selection_is_refused(bags, message):
    with pytest.raises(InputError, match=message):
        Problem.from_bags(BAGS, [1, 2, 3]).select(bags)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cost": [[0, 1], [-2], [3, 4]]}, "Bag '2' has the cost -2"),
        ({"cost": [0, 1, 2]}, "a list for each bag"),
        ({"score": [[0, 1], [0], [0, 1.5]]}, "Bag '3' has the score 1.5"),
        ({"weight": [1, None, 1]}, "Bag '2' has the weight nan"),
        ({"weight": [0, 0, 0]}, "Every bag has the weight 0"),
        ({"known": [[True, True], [None], [None, None]]}, "Bag '1' has 2 known primaries"),
        ({"known": [[2, 0], [None], [None, None]]}, "known holds 2"),
    ],
)
def test_wrong_columns_are_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        Problem.from_bags(BAGS, [1, 2, 3], **keywords)


def test_some_features_may_depend_on_the_bag():
    bags = [[[1, 7], [2, 7]], [[1, 8], [2, 8]], [[1, 9], [2, 9]]]
    for ids in ([["p", "q"]] * 3, [[1, 2]] * 3):
        bags = [[[3 * x, z] for x, z in bag] for bag in bags]
        assert Problem.from_bags(bags, [1, 2, 3], instance_ids=ids).instance_codes().tolist() == [0, 1] * 3


@pytest.mark.parametrize("other", [[1, 1], [1, 2]], ids=["constant", "rank"])
def test_positions_are_no_identities(other):
    bags = [np.column_stack([values, other]) for values in np.random.default_rng(0).normal(size=(4, 2))]
    with pytest.raises(InputError, match="no feature goes with the ids"):
        Problem.from_bags(bags, np.arange(4), instance_ids=[[1, 2]] * 4).instance_codes()

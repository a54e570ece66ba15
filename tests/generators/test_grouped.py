import numpy as np
import pandas as pd
import pytest

from mirsolve import InputError, generate, generate_splits


@pytest.fixture
def people():
    """Towns of 600, 370 and 30 people. The feature `age` identifies a row, and the label is twice that."""
    rng = np.random.default_rng(0)
    ages = np.arange(1000.0)
    return pd.DataFrame(
        {
            "age": ages,
            "town": np.repeat(["Ash", "Birch", "Cedar"], [600, 370, 30]),
            "job": rng.choice([10, 20, 30], 1000),
            "sex": rng.choice(["f", "m"], 1000),
            "weeks": 2 * ages,
        }
    )


def test_bags_stay_within_large_groups_and_take_a_primary_label(people):
    problem = generate("grouped", table=people, label="weeks", group="town", size=8, held_out=0)
    rows = problem.features[:, 0].astype(int).reshape(-1, 8)
    towns = people["town"].to_numpy()[rows]
    assert (towns == towns[:, :1]).all()
    assert pd.Series(towns[:, 0]).value_counts().to_dict() == {"Ash": 600 // 8, "Birch": 370 // 8}
    assert (np.diff(np.sort(rows), axis=1) > 0).all()
    assert (problem.labels == 2 * rows.ravel()[problem.truth.primaries]).all()
    assert len(set(problem.labels)) == problem.n_bags
    assert (problem.instance_codes() == pd.factorize(rows.ravel())[0]).all()
    assert len(set(problem.instance_ids)) < problem.n_rows


def test_splits_share_their_columns_and_no_rows(people):
    splits = generate_splits("grouped", table=people, label="weeks", group=["town"], categorical="job")
    train, validation, test = (set(split.features[:, 0]) for split in splits.values())
    assert len(validation) == len(test) == 97
    assert not (train & validation or train & test or validation & test)
    for split in splits.values():
        assert split.feature_names == ("age", "job=10", "job=20", "job=30", "sex=f", "sex=m")
        assert (split.labels == 2 * split.features[split.truth.primaries, 0]).all()


def test_bags_of_one_use_every_row_once(people):
    problem = generate("grouped", table=people, label="weeks", size=1, held_out=0)
    assert sorted(problem.labels) == people["weeks"].tolist()


@pytest.mark.parametrize("column", ["age", "town", "weeks"])
def test_incomplete_rows_are_refused_unless_dropped(people, column):
    people.loc[5, column] = None
    recipe = {"table": people, "label": "weeks", "group": "town", "size": 1, "min_group": 1, "held_out": 0}
    with pytest.raises(InputError, match=f"5, column '{column}'.*--drop-incomplete"):
        generate("grouped", **recipe)
    assert set(people.index) - set(generate("grouped", drop_incomplete=True, **recipe).labels / 2) == {5}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"label": "wage"}, "--label names 'wage'"),
        ({"label": 6}, "from 1 to 5"),
        ({"label": "sex"}, "must be a number"),
        ({"group": "city"}, "--group names 'city'"),
        ({"group": "weeks"}, "out of --group"),
        ({"group": "age"}, "No group"),
        ({"size": 10**30}, "No group"),
        ({"table": [1, 2]}, "DataFrame"),
    ],
)
def test_bad_choices_are_refused(people, parameters, message):
    with pytest.raises(InputError, match=message):
        generate("grouped", **{"table": people, "label": "weeks", **parameters})


def test_a_real_survey_is_bagged_by_region(shared):
    table = shared / "data" / "tables" / "CPS1988.derived.csv"
    splits = generate_splits("grouped", table=table, label="wage", group="region")
    assert splits["test"].n_rows == 2815
    assert 1404 <= splits["train"].n_bags <= (28_155 - 2 * 2815) // 16
    assert set(splits["train"].levels) == {"ethnicity", "smsa", "parttime"}

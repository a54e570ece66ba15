"""Regression on two linked files: `fit` beside the usual methods, on populations whose true links are kept aside.

    python benchmarks/linked_files.py accuracy [--tables FOLDER] [--seeds 20]
    python benchmarks/linked_files.py pooling
    python benchmarks/linked_files.py time --bags 2000

FOLDER holds the public tables that docs/benchmarks/fit.md names. Without it, only the invented populations are used.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from learning_rows import markdown
from scipy.special import expit, logit

import mirsolve

MISSING, BLOCK, SEPARATION, THRESHOLD = 0.25, 5, 2.8, 0.8
CONFIDENCES = {"fit": 1.0, "fit, overconfident scores": 2.5, "fit, underconfident scores": 0.4}


def gaussian(count=50_000):
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.normal(size=(count, 5)), columns=["a", "b", "c", "d", "own"])
    return people.assign(label=people @ [0.5, 0.4, -0.3, 0.2, 0.3] + 0.7 * random.normal(size=count)), ["own"]


def incomes(count=50_000):
    """Skewed labels whose spread grows with their mean, and a column of the label's file that goes with age."""
    random = np.random.default_rng(0)
    age, school = random.uniform(18, 65, count), random.integers(8, 19, count)
    people = pd.DataFrame({"age": age, "school": school, "city": random.random(count) < 0.4})
    people["married"] = random.random(count) < expit((age - 35) / 12)
    logs = people.astype(float) @ [0.012, 0.07, 0.2, 0.1] + 0.3 * random.normal(size=count)
    return people.astype(float).assign(label=np.exp(logs)), ["married"]


def public_populations(folder):
    cps = pd.read_csv(folder / "CPS1988.derived.csv")
    wages = cps[["education", "experience"]].assign(
        squared=cps["experience"] ** 2, city=cps["smsa"] == "yes", parttime=cps["parttime"] == "yes"
    )
    power = pd.read_csv(folder / "power_plant.csv", names=["temperature", "vacuum", "pressure", "humidity", "label"])
    homes = pd.read_csv(folder / "california_housing.csv").rename(columns={"median_house_value": "label"})
    return {
        "wages": (wages.astype(float).assign(label=np.log(cps["wage"])), ["parttime"]),
        "power plant": (power, []),
        "California": (homes[["median_income", "housing_median_age", "latitude", "longitude", "label"]], []),
    }


def linked(population, own, count, seed):
    """The candidate pairs of `count` labels and a register of 1.75 times as many, with a column `true`.

    Blocks differ in size, and follow the first column loosely, as blocks by region or by age band do. A score is the
    probability of a match given one noisy comparison.
    """
    random = np.random.default_rng([seed, count])
    people = population.sample(2 * count, random_state=random).reset_index(drop=True)
    first = people.iloc[:, 0]
    places = (first / first.std() + 2 * random.normal(size=len(people))).rank(pct=True)
    ends = random.gamma(4, size=len(people) // BLOCK).cumsum()
    people["block"] = np.searchsorted(ends / ends[-1], places)
    labelled = people[:count][["block", "label", *own]].reset_index(names="bag")
    register = people[int(MISSING * count) :].drop(columns=["label", *own]).reset_index(names="instance")
    pairs = labelled.merge(register, on="block").drop(columns="block").sample(frac=1, random_state=random)
    pairs = pairs.sort_values("bag", kind="stable").reset_index(drop=True)
    true = pairs["bag"] == pairs["instance"]
    evidence = SEPARATION * (random.normal(size=len(pairs)) + SEPARATION * (true - 0.5))
    return pairs.assign(true=true, score=expit(evidence + logit(true.mean())))


def least_squares(rows, names):
    return np.linalg.lstsq(rows[names].assign(one=1.0), rows["label"])[0][:-1]


def usual_methods(pairs, names):
    by_bag = pairs.groupby("bag")
    best, shares = pairs.loc[by_bag["score"].idxmax()], pairs["score"] / by_bag["score"].transform("sum")
    rows = {
        "true links": pairs[pairs["true"]],
        "best score": best,
        f"best score, if above {THRESHOLD}": best[best["score"] > THRESHOLD],
        "Lahiri-Larsen": pairs[[*names, "label"]].mul(shares, axis=0).groupby(pairs["bag"]).sum(),
        "bag means, no scores": by_bag[[*names, "label"]].mean(),
    }
    return {method: least_squares(part, names) for method, part in rows.items()}


def miscalibration(forecasts):
    """The largest gap between the mean probability and the observed rate, over the fifths of the range."""
    probabilities, outcomes = np.concatenate(forecasts, axis=1)
    return pd.Series(probabilities - outcomes).groupby(np.minimum(probabilities // 0.2, 4)).mean().abs().max()


def one_population(population, own, seeds):
    names = [name for name in population if name != "label"]
    slopes, units = least_squares(population, names), (population[names].std() / population["label"].std()).to_numpy()
    squares, held, links, matches = {}, {}, {}, {}
    for seed in seeds:
        pairs = linked(population, own, 2000, seed)
        estimates = usual_methods(pairs, names)
        for method, confidence in (CONFIDENCES | {"fit, no scores": None}).items():
            table = pairs.assign(score=expit((confidence or 1) * logit(pairs["score"])))
            problem = mirsolve.Problem.from_frame(table, features=names, score=confidence and "score")
            model = mirsolve.fit(problem, injective=True, unmatched=True, threads=1)
            estimates[method] = np.array([model.coefficients[name] for name in names])
            low, high = np.array([model.intervals[name] for name in names]).T
            held.setdefault(method, []).append((low <= slopes) & (slopes <= high))
            links.setdefault(method, []).append([model.to_frame()["probability"], pairs["true"]])
            lacking = [entry["unmatched_probability"] for entry in model.assignment]
            matches.setdefault(method, []).append([lacking, ~pairs.groupby("bag")["true"].any()])
        for method, estimate in estimates.items():
            squares[method] = squares.get(method, 0) + (((estimate - slopes) * units) ** 2).sum()
    errors = {method: f"{(total / squares['true links']) ** 0.5:.2f}" for method, total in squares.items()}
    honesty = {}
    for method in held:
        honesty[f"{method}: intervals that hold the slope"] = f"{np.mean(held[method]):.0%}"
        honesty[f"{method}: gap of links, of no match"] = ", ".join(
            f"{miscalibration(each[method]):.2f}" for each in (links, matches)
        )
    return errors | honesty


def accuracy(arguments):
    populations = {"Gaussian": gaussian(), "incomes": incomes()}
    populations |= public_populations(arguments.tables) if arguments.tables else {}
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    print(markdown(pd.DataFrame({name: one_population(*parts, seeds) for name, parts in populations.items()})))


def pooling(arguments):
    """The R^2 on new bags that a linear fit loses against the planted model, at its worst over the seeds."""
    for count, size, width in ((200, 5, 3), (500, 50, 10), (300, 10, 30)):
        losses = []
        for seed in range(arguments.first_seed, arguments.first_seed + 5):
            random = np.random.default_rng(seed)
            features = random.normal(size=(count + 2000, size, width))
            highest = (features @ random.normal(size=width)).max(axis=1)
            labels = highest + 0.3 * highest.std() * random.normal(size=len(highest))
            model = mirsolve.fit(mirsolve.Problem.from_bags(features[:count], labels[:count]), pooling="max")
            predictions = model.predict(features.reshape(-1, width)).reshape(-1, size).max(axis=1)
            losses.append(((predictions - labels) ** 2 - (highest - labels) ** 2)[count:].mean() / labels.var())
        print(f"{count} bags of {size}, {width} features: {max(losses):.3f}")


def timing(arguments):
    def problem(count, seed):
        pairs = linked(*incomes(2 * count), count, seed).drop(columns="true")
        return mirsolve.Problem.from_frame(pairs, **{"ignore" if arguments.no_scores else "score": "score"})

    mirsolve.fit(problem(200, 0), injective=True, unmatched=True)  # Loads the kernels.
    for seed in range(arguments.first_seed, arguments.first_seed + 3):
        made, began = problem(arguments.bags, seed), time.process_time()
        mirsolve.fit(made, injective=True, unmatched=True, threads=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"{made}: {time.process_time() - began:.2f} CPU seconds, peak {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "pooling": pooling, "time": timing}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--bags", type=int, default=2000)
    parser.add_argument("--no-scores", action="store_true")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)

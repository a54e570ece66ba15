"""Invented homes and their prices, for instances/example.csv and the table behind the grouped instances.

python benchmarks/homes.py sales -o example.csv
python benchmarks/homes.py register -o homes.csv
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd

HOMES, SALES, CANDIDATES = 500, 200, 3


def homes(rng: np.random.Generator) -> pd.DataFrame:
    """Price, in thousands, is 50 + 2.5 area + 12 rooms - 0.8 age, with a standard error of 4."""
    area = rng.integers(35, 180, HOMES)
    rooms = np.maximum(1, np.rint(area / 28 + rng.normal(0, 0.8, HOMES))).astype(int)
    age = rng.integers(0, 90, HOMES)
    price = 50 + 2.5 * area + 12 * rooms - 0.8 * age + rng.normal(0, 4, HOMES)
    return pd.DataFrame({"area": area, "rooms": rooms, "age": age, "price": price.round(1)})


def register(rng: np.random.Generator) -> pd.DataFrame:
    return homes(rng).assign(district=rng.choice(["north", "east", "south", "west"], HOMES))


def sales(rng: np.random.Generator) -> pd.DataFrame:
    """Each sale lists the home that was sold among others. No home is sold twice."""
    table = homes(rng)
    rows = []
    for sale, sold in enumerate(rng.permutation(HOMES)[:SALES], start=1):
        others = rng.choice(np.delete(np.arange(HOMES), sold), CANDIDATES - 1, replace=False)
        rows += [(f"sale{sale}", home, table.price[sold]) for home in sorted([sold, *others])]
    links = pd.DataFrame(rows, columns=["bag", "instance", "label"]).join(table, on="instance")
    links["instance"] = [f"home{home + 1}" for home in links["instance"]]
    return links[["bag", "instance", "area", "rooms", "age", "label"]]


TABLES = {"sales": sales, "register": register}


@click.command(help=__doc__)
@click.argument("table", type=click.Choice(list(TABLES)))
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True)
def main(table: str, output: Path) -> None:
    TABLES[table](np.random.default_rng(0)).to_csv(output, index=False, lineterminator="\n")


if __name__ == "__main__":
    main()

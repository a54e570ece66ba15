"""The lower bound that a certificate proves."""

from fractions import Fraction

import numpy as np

from .archive import Certificate, UnprovedError, require
from .boxes import BoxTree
from .exact import below
from .part import Part
from .primaries import PrimaryTree
from .statement import Statement, rows_of


def proved_bound(statement: Statement, certificate: Certificate) -> float:
    """No solution has an objective below this. Raises UnprovedError at the first step that does not hold."""
    if not certificate.parts:
        return 0.0
    rows = rows_of(statement)
    for number, claim in enumerate(certificate.parts):
        try:
            with np.errstate(all="ignore"):
                part = Part(rows, claim)
                (BoxTree(part, certificate.parts[:number]) if claim.search == "boxes" else PrimaryTree(part)).check()
        except (UnprovedError, OverflowError) as error:
            raise UnprovedError(f"in part {number}, {error}") from error

    # No loss is negative, so the bounds of groups add up if each has all the rows of its bags, and no bag is in two.
    total, counted = Fraction(0), np.zeros(len(rows.bags), bool)
    for group in (certificate.parts[number] for number in certificate.groups):
        whole_bags = np.isin(rows.bags, rows.bags[group.rows])
        require(whole_bags.sum() == len(group.rows), "a group leaves out rows of its bags")
        require(~counted[group.rows], "two groups share a bag")
        total += Fraction(group.bound)
        counted |= whole_bags
    require(total < rows.total_weight * 2**1000, "the bound is out of range")
    return below(total / rows.total_weight)

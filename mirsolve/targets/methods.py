"""The methods and links of `target`, by name. This module loads no array library, because help is built on it."""

METHODS = {
    "auto": "auto:choose",
    "bnb": "boxes:branch_and_bound",
    "highs": "consistency:highs",
    "cpsat": "consistency:cpsat",
    "search": "search:search",
}
LEARNING_METHODS = ("auto", "search")
# The stated links are in the order of their codes in links.py.
STATED_LINKS = ("distance", "exponential", "lennard-jones")
LINKS = (*STATED_LINKS, "monotone")
# The default tolerance, as a share of the largest label.
TOLERANCE = 1e-5

"""Branch-and-bound on boxes of coefficients."""

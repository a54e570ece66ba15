"""Branch-and-bound on the primaries."""

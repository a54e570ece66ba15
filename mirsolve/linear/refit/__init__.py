"""The best coefficients for given primaries."""

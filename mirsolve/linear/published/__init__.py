"""The published methods, for the linear model."""

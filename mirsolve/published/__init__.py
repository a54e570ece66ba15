"""The published methods of Chauhan et al. (2024), written for any model. `solve` and `fit` both run them."""

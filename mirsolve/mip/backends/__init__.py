"""One module for each solver. Only worker processes import them."""

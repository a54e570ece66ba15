"""What the models share: results, matching, the frontier of a search and the MIP back ends."""

"""The search for a model of zero loss."""

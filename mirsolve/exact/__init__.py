"""Searches that prove lower bounds."""

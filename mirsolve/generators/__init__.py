"""Seeded families of problems, one a file."""

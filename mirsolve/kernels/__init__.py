"""Compiled inner loops. Each returns after a bounded amount of work; Python owns the clock, threads and Ctrl-C."""

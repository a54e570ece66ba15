"""The search that excludes balls, for bags that share their candidates. See formulations/ball-exclusion.md."""

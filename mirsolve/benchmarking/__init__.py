"""Many runs: planning, isolating, storing, scoring and reporting them."""

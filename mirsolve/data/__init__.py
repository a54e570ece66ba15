"""What is solved: the problem, the objective, and the tables that problems come from."""

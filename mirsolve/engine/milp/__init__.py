"""Mixed-integer linear programs, and the back ends that solve them in child processes."""

"""The mixed-integer formulations, and the back ends that solve them. formulations/ has the mathematics."""

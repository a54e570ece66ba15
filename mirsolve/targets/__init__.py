"""The target-point model: a bag's label follows from its least distance to an unknown point."""

"""The big-M formulation, solved by a back end or handed to the user in Pyomo."""

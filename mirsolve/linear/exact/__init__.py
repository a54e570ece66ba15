"""The searches that prove bounds, and the portfolio that shares the time among them."""

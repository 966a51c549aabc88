"""How good a clustering is, how many clusters to take, and whether they are real."""

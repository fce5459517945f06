"""Scores of a whole set of solutions."""

"""The evaluations that `illuminate` saves against pyribs."""

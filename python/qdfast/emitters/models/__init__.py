"""Models of the user's function, and the means of searching them for solutions worth an evaluation."""

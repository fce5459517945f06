"""Where solutions lie, and samples of it."""

"""What the `autove` and `meta` commands do: one run, kept in a folder."""

"""The papers' settings, the commands' folders, the studies and their reports."""

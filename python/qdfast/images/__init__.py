"""Bitmaps: their form, and folders of them."""

"""Guessing, from the first lines of a file, its format, CSV dialect, header, and label and text columns."""

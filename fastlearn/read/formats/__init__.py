"""One parser for each file format, and the opened inputs that run them."""

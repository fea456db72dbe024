"""Races against peers, and against other settings of our own. Their figures fill docs/benchmarks.md."""

"""The asv suites, and the races against peers. README.md in this folder says how to run them and add to them."""

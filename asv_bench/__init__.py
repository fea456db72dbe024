"""Benchmarks for asv, each with its peer beside it. README.md in this folder says how to run and add one."""

"""Tests, docs and examples: code that lies beside a package, which works without it."""

SIDE_FOLDERS = "tests?|docs?|examples?|benchmarks?"
"""The names of its folders, as part of a regular expression. Each use may add names of its own."""

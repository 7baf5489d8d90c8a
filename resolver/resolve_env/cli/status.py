"""The exit statuses, which scripts rely on."""

CLEAN = 0
FINDINGS = 1
"""Also for no solution, and for a stale lock under --check."""
BAD_INPUT = 2
INCOMPLETE = 3
INTERRUPTED = 130
KILLED_BY = 128
"""The number of the signal is added to this, as a shell does."""

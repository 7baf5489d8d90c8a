"""The static link check: whether the names that packages import from each other exist."""

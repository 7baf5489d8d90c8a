"""Options: each declared once, and read from flags, variables, settings and locks."""

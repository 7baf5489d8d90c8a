"""Plumbing that knows nothing of packages: errors, files, tables, text, the cache and threads."""

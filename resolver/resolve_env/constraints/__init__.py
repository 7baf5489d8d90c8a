"""Keeping our bounds in the file of another package manager."""

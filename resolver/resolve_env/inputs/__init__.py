"""Readers for the files in which users list what they need."""

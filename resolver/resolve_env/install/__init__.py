"""Changing an environment, completely or not at all."""

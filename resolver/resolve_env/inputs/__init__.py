"""Readers for what users write: requirements, project files and settings."""

"""The values that every other layer shares."""

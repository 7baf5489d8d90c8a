"""Finding, reading and writing locks, in each of their formats."""

"""From an error to its cause, and to the releases that do not have it."""

"""resolve-env writes the newest lock that runs."""

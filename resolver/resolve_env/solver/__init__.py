"""The search for the newest set of releases that breaks no rule."""

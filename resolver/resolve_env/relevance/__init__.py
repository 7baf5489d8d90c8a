"""Whether a rule matters to this project, as far as its source can tell."""

"""Following summaries as Python would, with values that may be unknown. Nothing is really run."""

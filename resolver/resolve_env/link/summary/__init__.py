"""From the text of a module to a summary of the statements that can decide a link."""

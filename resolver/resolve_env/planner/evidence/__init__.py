"""The kinds of evidence that can object to a solution. Each turns what it finds into rules."""

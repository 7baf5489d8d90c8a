"""What a distribution says of itself: its name, its version and its requirements."""

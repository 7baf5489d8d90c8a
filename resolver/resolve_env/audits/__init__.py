"""What can be wrong with an installed environment, apart from rules and links."""

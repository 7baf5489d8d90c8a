"""Checks that read installed binaries, and never load them."""

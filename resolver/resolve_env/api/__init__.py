"""The commands as functions: they wire the layers together and print nothing."""

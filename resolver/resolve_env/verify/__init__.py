"""Really running things: scratch environments, and probes in processes of their own."""

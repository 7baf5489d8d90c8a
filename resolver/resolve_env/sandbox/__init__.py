"""Really running code: scratch environments, and probes in processes of their own."""

"""What is known of a machine: its interpreter, its packages and its GPUs."""

"""Lock readers and writers."""

"""Small indexes, servers and environments for tests."""

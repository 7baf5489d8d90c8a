"""From a request to a lock, through the one loop that every solving command shares."""

"""What each release wrote and accepted, kept so that today's code can be held to it."""

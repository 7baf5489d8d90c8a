"""The built-in knowledge base, for tests that call below the commands."""

from resolve_env.knowledge import built_in_knowledge

KNOWLEDGE = built_in_knowledge()

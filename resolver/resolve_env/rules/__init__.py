"""The knowledge base: loading rules and matching them."""

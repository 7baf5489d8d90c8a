"""Package indexes: listings and metadata. The only code that uses the network."""

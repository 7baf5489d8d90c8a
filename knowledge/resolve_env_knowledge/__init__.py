"""The knowledge base of resolve-env. Data only: rules, probes, hardware facts and targets."""

"""The plan: the contract between analysis and every later stage."""

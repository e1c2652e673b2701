"""Pure numeric algorithms."""

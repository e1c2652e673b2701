"""Sub-pixel geometry of a screen."""

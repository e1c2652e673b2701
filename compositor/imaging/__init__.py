"""Pure image functions: geometry, color, filters and morphology."""

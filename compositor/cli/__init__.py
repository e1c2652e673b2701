"""The `render-enhanced` command."""

"""The built-in presets: TOML files with values of `Options`."""

"""Enhancing many recordings in one run. `runner.run_batch` is the entry point."""

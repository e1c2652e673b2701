"""Resumable encoding in independent chunks."""

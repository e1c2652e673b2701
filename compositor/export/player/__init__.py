"""The offline HTML player: slide selection, redaction of what was never shown, and the HTML writer."""

"""Sources of a transcript: caption files, subtitle tracks and speech recognition."""

"""Writing media: video encoding, and muxing with audio, subtitles and chapters."""

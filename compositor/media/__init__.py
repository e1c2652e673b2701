"""Decoding and encoding of video, audio and subtitles. No other package imports PyAV."""

"""Demuxing and decoding of recordings. `video_reader.VideoReader` is the entry point.

Times are in seconds from the start of playback. A tick is one unit of a stream's time base, and a pts is a
presentation timestamp in ticks.
"""

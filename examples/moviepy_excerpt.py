"""Cut an excerpt with MoviePy, and enhance its slides. START and END are in seconds.

python examples/moviepy_excerpt.py talk.mp4 deck.pdf START END out.mp4
"""

import sys

from moviepy import VideoFileClip, vfx

from compositor.plugins.moviepy import EnhanceSlides

video_path, deck_path, start_seconds, end_seconds, output_path = sys.argv[1:]
with VideoFileClip(video_path) as clip:
    excerpt = clip.subclipped(float(start_seconds), float(end_seconds))
    enhanced = excerpt.with_effects([EnhanceSlides(deck_path), vfx.FadeIn(0.5)])
    enhanced.write_videofile(output_path, audio_codec="aac")

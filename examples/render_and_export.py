"""Analyze a talk once, then render it and export its chapters and timeline.

python examples/render_and_export.py talk.mp4 deck.pdf output_directory
"""

import sys
from pathlib import Path

import compositor

video_path, deck_path, output_directory = map(Path, sys.argv[1:])
output_directory.mkdir(exist_ok=True)
output_path = output_directory / "talk.mp4"
try:
    plan = compositor.analyze(video_path, deck_path, output_directory / "talk.plan.json").plan
    compositor.render_plan(plan, output_path, options=compositor.Options(crf=24))
    chapters = compositor.export_plan(plan, output_directory / "chapters.vtt", "vtt")
    timeline = compositor.export_plan(
        plan, output_directory / "talk.otio", "otio", link=output_path, timecode="01:00:00:00"
    )
except compositor.EnhanceError as error:
    sys.exit(str(error))

for export in (chapters, timeline):
    print(export.written, *export.notes, sep="\n  ")

"""Print a talk's chapters without rendering it.

python examples/list_chapters.py talk.mp4 deck.pdf
"""

import sys

import compositor

try:
    result = compositor.analyze(sys.argv[1], sys.argv[2:])
except compositor.EnhanceError as error:
    sys.exit(str(error))

for chapter in result.plan.chapters:
    print(f"{chapter.start:8.1f} s  {chapter.title}")
print(f"{result.summary.enhanced_share:.0%} of the talk shows a page that can be inserted")

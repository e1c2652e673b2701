"""The summary of a job, as the text that the command prints at the end."""

from itertools import groupby

import compositor
from compositor.cli.console import join_report_lines
from compositor.core.text import format_number_ranges
from compositor.core.time_range import format_time


def format_report(result: compositor.Result) -> str:
    """Return the output files, the enhanced fraction, the pages not shown, the issues and the notes."""
    plan = result.plan
    summary = result.summary
    start_suffix = f" from {format_time(summary.start)}" if summary.start else ""
    lines = [
        f"Wrote {', '.join(map(str, result.written))}",
        f"Enhanced: {summary.enhanced_share:.0%} of {format_time(summary.end - summary.start)}{start_suffix}",
        f"Screens: {summary.screen_count}; chapters: {summary.chapter_count}",
    ]
    for deck_number, slides in groupby(summary.never_seen, key=lambda slide: slide.deck):
        page_ranges = format_number_ranges([slide.page for slide in slides])
        lines.append(f"Pages never seen in {plan.decks[deck_number - 1].path.name}: {page_ranges}")
    if not summary.never_seen:
        lines.append("Pages never seen: none")
    lines.append(f"Doubtful spans: {len(summary.doubts) or 'none'}")
    for issue in summary.doubts:
        screen_prefix = f"screen {issue.screen}: " if issue.screen and len(plan.screens) > 1 else ""
        lines.append(
            f"  {format_time(issue.start)} to {format_time(issue.end)}  {screen_prefix}{issue.reason}"
        )
    lines += (f"Note: {note}" for note in summary.notes)
    return join_report_lines(lines)

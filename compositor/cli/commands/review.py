"""The `review` command: serves the plan editor on the loopback interface."""

import argparse
import sys
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread

from compositor.cli.command import ArgumentGroup, Command, CommandResult
from compositor.cli.console import Console, join_report_lines, print_line
from compositor.core.text import escape_unprintable


def add_arguments(parser: argparse.ArgumentParser, common_group: ArgumentGroup) -> None:
    """Add the plan, its relocated inputs and the server's flags."""
    parser.add_argument("plan", type=Path, metavar="PLAN", help="the plan to edit; Save overwrites it")
    parser.add_argument(
        "inputs", type=Path, nargs="*", metavar="INPUT", help="the video and the decks, if they have moved"
    )
    server_group = parser.add_argument_group("server", "The editor is reachable only from this computer.")
    server_group.add_argument(
        "--port", type=int, default=0, metavar="N", help="the port to listen on (default: any free port)"
    )
    server_group.add_argument(
        "--no-browser", action="store_true", help="print the URL without opening a browser"
    )


def run_command(arguments: argparse.Namespace, console: Console) -> CommandResult:
    """Serve the editor until Ctrl-C, and report the files that it wrote."""
    import webbrowser

    from compositor.review.document import PlanDocument
    from compositor.review.server import ReviewServer
    from compositor.review.session import ReviewSession

    document = PlanDocument(arguments.plan, tuple(arguments.inputs))
    with closing(ReviewSession(document, arguments.overwrite)) as session, suppress(KeyboardInterrupt):
        server = ReviewServer(session, arguments.port)
        print_line(f"Reviewing at {server.url} (Ctrl-C ends it)", sys.stdout)
        for path in document.list_recovery_files():
            message = f"An earlier review left unsaved changes in {path}: review that file to continue them"
            print_line(escape_unprintable(message), sys.stdout)
        if not arguments.no_browser:
            # With some browsers, this call blocks until the browser is closed.
            Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        server.run()
    lines = [f"Wrote {path}" for path in dict.fromkeys(session.written_paths)]
    if recovery_path := document.update_recovery_file():
        lines.append(f"The changes that were not saved are in {recovery_path}")
    return CommandResult(join_report_lines(lines) or "The plan is unchanged")


COMMAND = Command(
    name="review",
    synopses=("PLAN [INPUT...] [options]",),
    description="Check and correct a plan in a browser, and render it.",
    add_arguments=add_arguments,
    run=run_command,
)

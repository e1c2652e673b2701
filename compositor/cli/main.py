"""The entry point: parses the arguments, sets up the process, runs the command and sets the exit code."""

import io
import signal
import sys
from collections.abc import Sequence
from contextlib import closing

from compositor.cli.console import Console, format_error, log_to_console, print_line
from compositor.cli.parser import parse_arguments
from compositor.core.errors import EnhanceError
from compositor.core.signals import interrupt_on_termination

EXIT_FAILURE = 1
EXIT_INTERRUPTED = 128 + signal.SIGINT


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv`, by default that of the process, and return the exit code.

    Raises:
        SystemExit: After `--help` or a usage error.
    """
    command, arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    try:
        with interrupt_on_termination():
            _set_up_process()
            with closing(Console(arguments.quiet)) as console, log_to_console(console, arguments.verbose):
                result = command.run(arguments, console)
    except EnhanceError as error:
        print_line(format_error(str(error)), sys.stderr)
        return EXIT_FAILURE
    except KeyboardInterrupt:
        message = "interrupted: run the same command to continue" if command.is_resumable else "interrupted"
        print_line(format_error(message), sys.stderr)
        return EXIT_INTERRUPTED
    if not arguments.quiet:
        print_line(result.report, sys.stdout)
    return result.exit_code


def _set_up_process() -> None:
    """Apply `configure_process`, and make standard output escape the characters that it cannot encode.

    This runs after parsing, so its import does not delay `--help`.
    """
    from compositor.jobs.execution.process_state import configure_process

    configure_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The encoding of a redirected stream may not cover every file name.
        sys.stdout.reconfigure(errors="backslashreplace")

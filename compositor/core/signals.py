"""Conversion of termination signals to `KeyboardInterrupt`, so that a process cleans up as after Ctrl-C."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

HANGUP_SIGNAL_NAMES = ("SIGHUP", "SIGBREAK")  # Sent when the terminal closes, on POSIX and on Windows.


@contextmanager
def interrupt_on_termination() -> Iterator[None]:
    """Make SIGTERM raise `KeyboardInterrupt`, and a hangup raise SIGTERM. Call it on the main thread.

    A hangup therefore also reaches a server that installs its own handler for SIGTERM. It stays ignored
    under `nohup`.
    """
    with ExitStack() as stack:
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, previous_handler)
        for number in signal.Signals:
            if number.name in HANGUP_SIGNAL_NAMES and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda _number, _frame: signal.raise_signal(signal.SIGTERM))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield

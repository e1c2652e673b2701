import signal

import pytest

from compositor.core.signals import interrupt_on_termination

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs SIGHUP")


@pytest.fixture(autouse=True)
def reset_hangup_handler():
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, previous_handler)


@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP"])
def test_interrupt_on_termination_raises_keyboard_interrupt_and_restores_handler(signal_name):
    number = signal.Signals[signal_name]
    previous_handler = signal.getsignal(number)
    with pytest.raises(KeyboardInterrupt), interrupt_on_termination():
        signal.raise_signal(number)
    assert signal.getsignal(number) == previous_handler


def test_interrupt_on_termination_keeps_hangup_ignored_when_run_under_nohup():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with interrupt_on_termination():
        assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN

import gc
import signal
from contextlib import contextmanager

import pytest
from support import MODELS

from fastem import _core


def pytest_report_header():
    return f"fastem build: {_core.SIMD}"


@pytest.fixture(params=MODELS, ids=lambda model: model.name)
def model(request):
    """Every family in turn."""
    return request.param


@pytest.fixture
def ctrl_c():
    """A context that is interrupted after a tenth of a second, and must not end otherwise."""

    @contextmanager
    def context():
        previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
        gc.disable()  # Python drops an interrupt that lands in one of the collector's callbacks
        signal.setitimer(signal.ITIMER_REAL, 0.1, 5)
        try:
            with pytest.raises(KeyboardInterrupt):
                yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)
            gc.enable()

    return context()

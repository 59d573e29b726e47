import pytest
from support import MODELS

from fastem import _core


def pytest_report_header():
    return f"fastem build: {_core.SIMD}"


@pytest.fixture(params=MODELS, ids=lambda model: model.name)
def model(request):
    """Every family in turn."""
    return request.param

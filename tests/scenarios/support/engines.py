"""Fixtures for tests that write to a SQL target."""

from contextlib import ExitStack

import pytest

from lib.targets import ENGINES, new_target


def engines(*names):
    """As parameters; all of them if none is named."""
    return [
        pytest.param(name, marks=[pytest.mark.conda] * (name == "mysql"))
        for name in names or ENGINES
    ]


def on(*names):
    """Narrows the `target` fixture: @on("postgresql", "sqlite")."""
    return pytest.mark.parametrize("target", engines(*names), indirect=True)


@pytest.fixture(params=engines())
def target(request):
    """An empty database of each engine in turn."""
    with new_target(request.param) as made:
        yield made


@pytest.fixture
def make_target():
    """make_target("mariadb", private=True), removed after the test."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(new_target(*args, **options))

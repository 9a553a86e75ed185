"""Waiting for a condition. A deadline only ends a test that has already gone wrong."""

import time

DEADLINE = 30


def _attempts(deadline=DEADLINE):
    end = time.monotonic() + deadline
    pause = 0.002
    while time.monotonic() < end:
        yield
        time.sleep(pause)
        pause = min(pause * 2, 0.05)


def until(condition, what):
    """Returns the first true value of `condition()`."""
    __tracebackhide__ = True
    for _ in _attempts():
        if value := condition():
            return value
    raise AssertionError(f"gave up waiting until {what}")


def until_empty(collect, what, deadline=DEADLINE):
    __tracebackhide__ = True
    for _ in _attempts(deadline):
        if not (found := collect()):
            return
    raise AssertionError(f"{what}: {found}")


def shell_until_exists(path):
    """Shell code that holds a command back until the test makes `path`."""
    return f"until [ -e {path} ]; do sleep 0.02; done"

"""Prerequisites of a test."""

import os
import shutil

import pytest


# For a test that needs cgroups, id-mapped mounts, or to look at what a sandbox's user owns.
root_broker = pytest.mark.skipif(os.geteuid() != 0, reason="it needs a broker that is root")


def that(condition, reason):
    """What a machine set up for testing has, so that CI must not pass without it."""
    if condition:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def programs(*names):
    for name in names:
        that(shutil.which(name), f"{name} is not installed")


def root():
    if os.geteuid() != 0:
        pytest.skip("only root can set this up")


def capability(capabilities, name):
    if not capabilities[name]:
        pytest.skip(f"the provider does not declare {name}")


def setting(capabilities, name):
    if name not in capabilities["settings"]:
        pytest.skip(f"the provider does not enforce {name}")

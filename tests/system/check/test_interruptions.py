"""However `berth check` ends, it leaves nothing. The image's browser holds it up half way."""

import signal

import pytest

from support import host
from support.archives import busybox_root, file, tar
from support.wait import DEADLINE, until, until_empty

pytestmark = pytest.mark.native

STALLING = [file("bin/chromium", b"#!/bin/sh\nexec sleep 300\n", 0o755)]


def stalled_check(berth):
    process = berth.spawn("check", "--image", "stalling")
    until(lambda: host.running("sleep"), "the check starts the browser")
    assert len(host.guests()) >= 2
    return process


@pytest.fixture
def stopped_berth(private_berth):
    private_berth("image", "import", "stalling", "-", input=tar([*busybox_root(), *STALLING]))
    private_berth("daemon", "stop")
    return private_berth


@pytest.fixture
def served_berth(api, berth):
    api.import_image("stalling", tar([*busybox_root(), *STALLING]))
    return berth


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_removes_the_sandboxes_and_stops_the_broker_that_it_started(stopped_berth, number):
    process = stalled_check(stopped_berth)
    process.send_signal(number)
    assert process.wait(DEADLINE) == -number
    assert process.stdout.read() == b""
    assert host.running("berthd") == host.running("berth-guest") == []
    assert list((stopped_berth.home / "native/machines").iterdir()) == []


def test_a_private_broker_that_was_running_is_left_running(stopped_berth):
    stopped_berth("daemon", "start")
    process = stalled_check(stopped_berth)
    process.send_signal(signal.SIGINT)
    process.wait(DEADLINE)
    assert stopped_berth.json("daemon", "status")["sandboxes"] == 0


def test_so_is_one_that_someone_has_begun_to_use(stopped_berth):
    process = stalled_check(stopped_berth)
    stopped_berth("create", "newcomer")
    process.send_signal(signal.SIGINT)
    process.wait(DEADLINE)
    assert stopped_berth.json("daemon", "status")["sandboxes"] == 1


def test_the_broker_clears_up_after_a_killed_client(api, served_berth):
    stalled_check(served_berth).kill()
    until_empty(api.names, "sandboxes left")
    until_empty(lambda: host.running("berth-guest"), "guests left")


def test_the_next_broker_clears_up_after_a_killed_one(broker, served_berth):
    process = stalled_check(served_berth)
    broker.restart(signal.SIGKILL)
    assert process.wait(DEADLINE) == 125
    until_empty(broker.api.names, "sandboxes left")
    until_empty(lambda: host.running("berth-guest"), "guests left")

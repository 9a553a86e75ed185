"""Machines and brokers come and go, and the files stay."""

import signal

import pytest

from support.client import refused

stops = pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])


def save_one_and_write_another(sandbox):
    sandbox.run("echo saved > saved")
    sandbox.checkpoint()
    sandbox.run("echo unsaved > unsaved")
    sandbox.flush()


def test_a_killed_machines_unsaved_files_reach_the_next_commit(broker, workspace, writer):
    save_one_and_write_another(writer)
    broker.kill_machine(writer)
    with refused("machine_lost"):
        writer.run(["true"])
    assert writer.run("cat saved unsaved") == "saved\nunsaved"
    assert not writer.checkpoint()["side"]
    assert workspace.names() == ["saved", "unsaved"]


def test_removal_saves_the_files_of_a_killed_machine(broker, workspace, writer):
    save_one_and_write_another(writer)
    broker.kill_machine(writer)
    writer.remove()
    assert workspace.names() == ["saved", "unsaved"]


@pytest.mark.parametrize("fields", [{"workspace": "app"}, {}], ids=["named", "private"])
def test_a_machine_that_lost_its_disk_gets_the_last_version(broker, api, fields):
    sandbox = api.create(**fields)
    save_one_and_write_another(sandbox)
    broker.kill_machine(sandbox)
    broker.take_disk_away(sandbox)
    with refused("machine_lost"):
        sandbox.run(["true"])
    assert sandbox.run("ls; cat saved") == "saved\nsaved"
    report = sandbox.checkpoint()
    assert (report["version"], report["changed"]) == (1, False)


@pytest.mark.parametrize("call", ["checkpoint", "remove"])
def test_a_lost_disk_is_not_committed_as_a_deletion(broker, workspace, writer, call):
    save_one_and_write_another(writer)
    broker.stop(signal.SIGKILL)
    broker.kill_machine(writer)
    broker.take_disk_away(writer)
    broker.start()
    getattr(writer, call)()
    assert (workspace.log(), workspace.names()) == ([1], ["saved"])


def test_a_workspace_that_was_emptied_is_not_filled_again(broker, workspace, writer):
    save_one_and_write_another(writer)
    writer.run("rm saved unsaved")
    writer.flush()
    broker.stop()
    broker.kill_machine(writer)
    broker.start()
    assert writer.names() == []
    assert (writer.checkpoint()["version"], workspace.names()) == (2, [])


@stops
def test_versions_leases_and_unsaved_files_outlive_the_broker(broker, workspace, writer, how):
    save_one_and_write_another(writer)
    before = workspace.describe(), workspace.versions()
    broker.restart(how)
    assert (workspace.describe(), workspace.versions()) == before
    with refused("workspace_in_use"):
        workspace.open()
    writer.remove()
    assert workspace.open().run("cat saved unsaved") == "saved\nunsaved"


def test_a_sandbox_first_used_under_a_later_broker_is_filled(broker, workspace):
    workspace.commit("echo text > file")
    sandbox = workspace.open()
    broker.restart(signal.SIGKILL)
    assert sandbox.read("file") == b"text\n"


def test_files_written_just_before_the_broker_is_killed_are_saved_at_removal(broker, workspace):
    sandbox = workspace.open()
    sandbox.write("file", b"text")
    broker.restart(signal.SIGKILL)
    sandbox.remove()
    assert workspace.read("file") == b"text"


def test_a_rollback_that_a_stopped_machine_missed_reaches_its_successor(broker, workspace, writer):
    for word in ("one", "two"):
        writer.write("file", word.encode())
        writer.checkpoint()
    writer.write("file", b"unsaved")
    writer.flush()
    broker.kill_machine(writer)
    workspace.roll_back(1, force=True)
    broker.restart()
    assert writer.read("file") == b"one"
    assert (workspace.head(), workspace.read("file", version=4)) == (3, b"unsaved")

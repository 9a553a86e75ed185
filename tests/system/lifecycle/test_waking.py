"""Stopping, and what a sandbox has when it comes back."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import host, trees
from support.archives import busybox_root, file, oci_layout, tar
from support.client import refused
from support.lifecycle import has_guest, machine_folder, metrics, snapshots_held, wait_for_stop
from support.sandbox import ending
from support.wait import until
from support.workspaces import Workspace

native = pytest.mark.native
snapshot_model = pytest.mark.model("snapshot")


def how(wake):
    return wake["how"], wake["processesSurvived"]


def test_creating_listing_and_inspecting_start_nothing(api, sandbox):
    for expected in ("created", "stopped"):
        api.names(), sandbox.processes(), sandbox.checkpoint(), sandbox.keep_alive()
        assert (sandbox.state(), has_guest(sandbox)) == (expected, False)
        sandbox.run(["true"])
        sandbox.stop()


def test_the_result_says_how_it_woke(sandbox, comes_back):
    assert how(sandbox.wake()) == ("fresh", False)
    assert how(sandbox.wake()) == ("already_running", True)
    assert "wake" not in sandbox.exec(["true"])
    sandbox.start("sleep 300")
    assert sandbox.stop()["lastStop"]["reason"] == "requested"
    assert host.running("sleep") == []
    assert how(sandbox.exec(["true"])["wake"]) == (comes_back, False)
    assert sandbox.processes() == []


def test_concurrent_calls_share_one_wake(api, sandbox, comes_back):
    sandbox.run(["true"])
    sandbox.stop()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda number: sandbox.run(f"touch {number}"), range(16)))
    assert len(sandbox.names()) == 16
    assert metrics(api)[f'berth_wakes_total{{how="{comes_back}"}}'] == 1


def test_ten_rounds_of_edit_stop_and_resume_give_the_same_tree(model, workspace):
    def describe(place):
        tree = trees.describe(place)
        return trees.apart_from_links(tree) if model == "snapshot" else tree

    sandbox = workspace.open(idleTimeoutMs=400)
    for number in range(10):
        # An awaited command keeps the idle timer out of the editing.
        with sandbox.stream("sleep 300") as holder:
            holder.expect("started")
            trees.edit_at_random(sandbox, seed=number, count=25)
            sandbox.run(f"cd; echo {number} > round; rm -f {number - 1}; touch {number}")
            before = describe(sandbox)
            if number % 2:
                sandbox.stop()
        stop = wait_for_stop(sandbox)
        assert (stop["reason"], stop["saved"]) == ("requested" if number % 2 else "idle", True)
        assert describe(sandbox) == before
        assert sandbox.run("cat $HOME/round; ls $HOME").split() == [str(number)] * 2 + ["round"]
    assert workspace.log("cause") == ["stop"] * 10
    assert describe(workspace.open("read-only")) == before


@native
def test_ignored_files_and_a_writable_root_survive_and_tmp_does_not(api):
    api.import_image("example", oci_layout(busybox_root(), Env=["A=image", "B=image"],
                                           WorkingDir="/work"))
    sandbox = api.create(image="example", rootfs="writable", env={"B": "sandbox"})
    sandbox.run("cd /workspace; echo big > .berthignore; touch big /tmp/t /new; rm /bin/sleep")
    for _ in range(2):
        sandbox.stop()
        assert sandbox.run("echo $A $B $PWD; ls /workspace /new /tmp").split() == [
            "image", "sandbox", "/work", "/new", "/tmp:", "/workspace:", "big"]
        assert not sandbox.succeeds("test -e /bin/sleep")


def test_a_stop_cancels_an_awaited_command_and_saves_its_last_words(workspace):
    sandbox = workspace.open()
    script = "trap 'echo bye > last; exit 1' TERM; echo ready; sleep 300 & wait"
    with sandbox.stream(script) as stream:
        stream.wait_for(b"ready")
        sandbox.stop()
        outcome = stream.expect("exit")
    assert (outcome["reason"], outcome["stopReason"]) == ("cancelled", "requested")
    assert workspace.read("last") == b"bye\n"


def test_a_stop_gives_up_the_lease_and_the_next_start_needs_it_back(workspace):
    first = workspace.open(name="first")
    first.run("echo 1 > file; echo mine > $HOME/note")
    with refused("workspace_in_use"):
        workspace.open(name="second")
    first.stop()
    second = workspace.open(name="second")
    second.run("echo 2 >> file")
    with refused("workspace_in_use", mentioning="berth stop second"):
        first.run(["true"])
    assert first.state() == "stopped"

    second.stop()
    result = first.exec("cat file $HOME/note")
    assert result["stdout"] == "1\n2\nmine\n"
    assert result["wake"]["notes"] == ["/workspace now holds app@2"]
    assert workspace.log("side") == [False, False]


def test_a_reader_keeps_its_version_across_a_stop(workspace):
    workspace.commit("echo 1 > file")
    reader = workspace.open("read-only")
    reader.wake()
    reader.stop()
    workspace.commit("echo 2 > file")
    assert reader.run("cat file") == "1"


def test_if_the_head_has_not_moved_the_machines_files_win(broker, workspace):
    sandbox = workspace.open()
    sandbox.run("echo unsaved > file")
    broker.kill_machine(sandbox)
    assert wait_for_stop(sandbox) | {"at": 0} == {"reason": "machine_lost", "saved": False, "at": 0}
    assert sandbox.wake()["how"] == "resumed"
    assert sandbox.checkpoint()["version"] == workspace.head() == 1


def test_if_the_head_has_moved_local_changes_become_a_side_version(broker, workspace):
    sandbox = workspace.open()
    sandbox.run("echo unsaved > mine")
    broker.kill_machine(sandbox)
    wait_for_stop(sandbox)
    workspace.release()
    workspace.import_(tar([file("theirs")]))
    assert "side version app@2" in " ".join(sandbox.wake()["notes"])
    assert sandbox.names() == ["theirs"]
    assert workspace.read("mine", version=2) == b"unsaved\n"


def test_a_stop_whose_commit_fails_keeps_the_files_and_the_lease(start_broker, broker_config):
    api = start_broker({**broker_config, "workspaces": {"max_files": 3}}).api
    sandbox = api.create(workspace="app")
    sandbox.run("touch 1 2 3 4")
    stopped = sandbox.stop()
    assert (stopped["state"], stopped["lastStop"]["saved"]) == ("stopped", False)
    assert stopped["commit"]["error"]["code"] == "quota_exceeded"
    with refused("workspace_in_use"):
        api.create(workspace="app")
    sandbox.run("rm 4")
    assert sandbox.stop()["lastStop"]["saved"]
    assert api.create(workspace="app").names() == ["1", "2", "3"]


def test_if_the_provider_has_dropped_everything_it_starts_fresh_and_says_so(broker, workspace):
    sandbox = workspace.open()
    sandbox.run("echo kept > file; touch $HOME/gone")
    sandbox.stop()
    for folder in (machine_folder(broker, sandbox), *broker.home.glob("native/snapshots/*")):
        host.remove_tree(folder)
    result = sandbox.exec("cat file; ls $HOME")
    assert (result["stdout"], result["wake"]["how"]) == ("kept\n", "fresh")
    [note] = result["wake"]["notes"]
    assert "no longer has" in note and "app@1, the last committed version" in note


@native
@snapshot_model
def test_each_checkpoint_and_stop_replaces_the_snapshot(broker, sandbox):
    seen = set()
    for number, save in enumerate([sandbox.checkpoint, sandbox.checkpoint, sandbox.stop]):
        sandbox.run(f"touch {number}")
        save()
        [held] = snapshots_held(broker)
        seen.add(held)
    assert len(seen) == 3
    assert not machine_folder(broker, sandbox).exists()


@native
@snapshot_model
def test_a_snapshot_older_than_the_head_does_not_undo_it(start_broker, broker_config):
    broker = start_broker({**broker_config, "workspaces": {"commit_interval": "50ms"}})
    sandbox = broker.api.create(workspace="app")
    sandbox.run("touch early $HOME/early")
    sandbox.checkpoint()
    sandbox.run("touch late $HOME/late")
    until(lambda: "late" in Workspace(broker.api, "app").names(), "the timer commits")
    broker.kill_machine(sandbox)
    wait_for_stop(sandbox)
    host.remove_tree(machine_folder(broker, sandbox))
    assert sandbox.wake()["how"] == "restored"
    assert (sandbox.names(), sandbox.names("/work")) == (["early", "late"], ["early"])
    assert not sandbox.checkpoint()["changed"]


def test_a_failed_boot_leaves_no_machine_or_snapshot(broker, api, workspace):
    workspace.import_(tar([file("data", b"x" * 1000)]))
    [pack] = broker.home.glob("store/*/*.pack")
    whole = pack.read_bytes()
    pack.write_bytes(bytes(len(whole)))
    broker.restart()
    sandbox = workspace.open()
    with refused("damaged") as problem:
        sandbox.exec("touch ran")
    assert problem["started"] is False
    assert sandbox.stop()["lastStop"]["reason"] == "failed_start"
    assert (sandbox.state(), snapshots_held(broker)) == ("failed", set())
    assert not machine_folder(broker, sandbox).exists()

    pack.write_bytes(whole)
    broker.restart()
    assert sandbox.run("ls") == "data"


def test_a_stop_that_races_with_a_waking_command_loses_no_acknowledged_write(workspace, full):
    sandbox = workspace.open()
    acknowledged = []
    with ThreadPoolExecutor(1) as pool:
        for number in range(200 if full else 25):
            result = pool.submit(sandbox.exec, f"echo {number} | tee -a log >> $HOME/log")
            until(lambda: result.done() or sandbox.state() != "stopped", "it is waking")
            sandbox.stop()
            if ending(result.result()) == ("exited", 0):
                acknowledged.append(str(number))
            else:
                assert result.result()["stopReason"] == "requested"
            assert sandbox.stop()["lastStop"]["saved"]
    sandbox.run("touch log $HOME/log")
    committed = workspace.read("log") if "log" in workspace.names() else b""
    assert committed == sandbox.read("log")
    for log in (committed, sandbox.read("/work/log")):
        ran = log.decode().split()
        assert len(ran) == len(set(ran)) and set(acknowledged) <= set(ran)


def test_a_stop_saves_a_machine_that_was_lost_and_frees_its_lease(broker, workspace):
    sandbox = workspace.open()
    sandbox.run("touch unsaved")
    broker.kill_machine(sandbox)
    wait_for_stop(sandbox)
    assert sandbox.stop()["commit"]["changed"]
    assert workspace.open().names() == ["unsaved"]

"""Where each vendor's machines start from, and how they sleep and come back."""

import os
import signal

import pytest

from support import host
from support.agents import hook, phases
from support.client import refused
from support.lifecycle import wait_for_stop
from support.vendors import captures, machine_of, on
from support.wait import until, until_empty

KEEP_PROCESSES = ("e2b", "opencomputer")
QUICK_ROUNDS = {"lifecycle": {"reconcile_interval": "100ms", "heartbeat_interval": "200ms"}}


def used(api, **fields):
    sandbox = api.create(**fields)
    sandbox.run("echo a > file; echo b > $HOME/file; setsid sleep 300 > /dev/null 2>&1 &")
    return sandbox


def assert_is_back(sandbox, how, has_processes=False):
    result = sandbox.exec("cat file $HOME/file; pgrep -c sleep")
    assert (result["stdout"], result["wake"]["how"]) == (f"a\nb\n{int(has_processes)}\n", how)


@pytest.mark.parametrize("provider, option, setting, name", [
    ("daytona", "base_snapshot", None, "daytona-medium"),
    ("e2b", "template", "templates", "ours"),
    ("opencomputer", "template", None, "base")])
def test_it_starts_from_the_configured_template(start_broker, vendor, provider, option, setting,
                                                name):
    if setting:
        vendor.set(**{setting: [name]})
    sandbox = used(start_broker({"providers": {provider: {option: name}}}).api)
    assert name in machine_of(vendor, sandbox)["request"].values()
    assert captures(vendor) == []


@on("modal")
def test_modal_builds_the_base_image_or_takes_the_configured_one(start_broker, vendor):
    def dockerfile(options):
        sandbox = used(start_broker({"providers": {"modal": options}}).api)
        origin = machine_of(vendor, sandbox)["origin"]
        return next(each["dockerfile"] for each in vendor.artifacts() if each["id"] == origin)

    steps = dockerfile({})
    assert steps[0] == "FROM debian:bookworm-slim" and " chromium " in steps[1]
    assert dockerfile({"base_image": "python:3.13"}) == ["FROM python:3.13"]


@on("vercel")
def test_vercels_base_is_captured_once_with_the_guest_and_again_if_it_is_lost(api, vendor):
    first, second = used(api), used(api)
    [base] = captures(vendor)
    assert {machine_of(vendor, each)["origin"] for each in (first, second)} == {base["id"]}
    assert len(vendor.sandboxes()) == 2 and len(vendor.requests("POST", "/fs/write")) == 1

    vendor.act("lose_artifact", base["id"])
    third = used(api)
    assert [each["id"] for each in captures(vendor)] == [machine_of(vendor, third)["origin"]]


def test_idle_is_ten_minutes_by_default(sandbox, capabilities):
    assert capabilities["defaultIdleMs"] == sandbox.describe()["idleTimeoutMs"] == 600_000


@on("modal", "vercel")
def test_an_idle_one_is_saved_as_a_snapshot_that_never_expires(api, vendor):
    sandbox = used(api, idleTimeoutMs=500)
    first = machine_of(vendor, sandbox)["id"]
    assert wait_for_stop(sandbox)["reason"] == "idle"
    until_empty(vendor.sandboxes, "machines")
    vendor.advance(365 * 24 * 3600)
    assert_is_back(sandbox, "restored")
    assert machine_of(vendor, sandbox)["id"] != first


@on("modal")
def test_on_modal_each_checkpoint_renews_the_snapshot(api, vendor):
    sandbox = used(api)
    sandbox.checkpoint()
    [first] = captures(vendor)
    sandbox.run("echo later >> $HOME/file; sed -i /later/d $HOME/file")
    sandbox.checkpoint()
    [second] = captures(vendor)
    assert first["id"] != second["id"] and machine_of(vendor, sandbox)["running"]

    vendor.act("destroy", machine_of(vendor, sandbox)["id"])
    with refused("machine_lost"):
        sandbox.run(["true"])
    assert_is_back(sandbox, "restored")


@on("modal", "vercel")
def test_a_lost_snapshot_costs_no_committed_file(api, vendor):
    sandbox = used(api)
    sandbox.stop()
    vendor.act("lose_artifact", captures(vendor)[-1]["id"])
    result = sandbox.exec("cat file; ls $HOME")
    assert (result["stdout"], result["wake"]["how"]) == ("a\n", "fresh")


@on("daytona", "e2b")
def test_an_idle_one_sleeps_and_the_same_one_wakes(api, vendor, provider):
    sandbox = used(api, idleTimeoutMs=500)
    first = machine_of(vendor, sandbox)["id"]
    assert wait_for_stop(sandbox)["reason"] == "idle"
    assert machine_of(vendor, sandbox)["state"] == {"daytona": "stopped", "e2b": "paused"}[provider]
    vendor.advance(60 * 24 * 3600)
    assert_is_back(sandbox, "resumed", provider in KEEP_PROCESSES)
    assert machine_of(vendor, sandbox)["id"] == first


@on("daytona")
def test_one_whose_heartbeat_is_stale_is_stopped_and_then_started(start_broker, vendor):
    sandbox = used(start_broker(QUICK_ROUNDS).api)
    os.kill(host.guest(sandbox).pid, signal.SIGSTOP)
    assert wait_for_stop(sandbox)["reason"] == "heartbeat"
    assert machine_of(vendor, sandbox)["state"] == "stopped"
    assert_is_back(sandbox, "resumed")


@on("opencomputer")
def test_opencomputer_hibernates_it_and_the_broker_does_not(api, vendor):
    sandbox = used(api, idleTimeoutMs=500)
    assert wait_for_stop(sandbox)["reason"] == "idle"
    assert machine_of(vendor, sandbox)["state"] == "running"
    vendor.advance(121)
    until(lambda: machine_of(vendor, sandbox)["state"] == "hibernated", "it hibernates")
    assert_is_back(sandbox, "resumed", has_processes=True)
    assert vendor.requests("POST", "/hibernate") == []


@pytest.mark.parametrize("provider, route, seconds",
                         [("daytona", "/last-activity", 3000), ("opencomputer", "/timeout", 100)])
def test_the_vendors_idle_timer_is_held_off_while_the_broker_is_connected(
        start_broker, vendor, provider, route, seconds):
    sandbox = used(start_broker({"providers": {provider: {"request_timeout": "2s"}}}).api)
    for _ in range(2):
        vendor.advance(seconds)
        # The second is sent only once the first has been answered.
        count = len(vendor.requests("POST", route))
        until(lambda: len(vendor.requests("POST", route)) > count + 1, "it is kept awake")
    assert "wake" not in sandbox.exec(["true"])


@on("daytona", *KEEP_PROCESSES)
def test_one_that_the_vendor_has_dropped_starts_fresh_with_its_workspace(api, vendor):
    sandbox = used(api)
    sandbox.stop()
    vendor.act("destroy", machine_of(vendor, sandbox)["id"])
    result = sandbox.exec("cat file; ls $HOME")
    assert (result["stdout"], result["wake"]["how"]) == ("a\n", "fresh")


@on(*KEEP_PROCESSES)
def test_a_pause_keeps_processes_across_a_restart_of_the_broker(broker, api, vendor):
    sandbox = used(api)
    sandbox.pause()
    assert not machine_of(vendor, sandbox)["running"]
    broker.restart(signal.SIGKILL)
    assert_is_back(sandbox, "unpaused", has_processes=True)


def test_a_fork_has_the_files_and_none_of_the_processes(api, vendor, provider):
    sandbox = used(api)
    [fork] = sandbox.fork()
    assert_is_back(fork, "restored")
    fork.run("echo mine > file")
    assert sandbox.run("cat file") == "a"
    sandbox.remove()
    assert fork.run("cat file") == "mine"


@on("vercel")
def test_on_vercel_it_is_saved_before_the_cap_and_goes_on_in_a_new_machine(start_broker, vendor):
    api = start_broker({"providers": {"vercel": {"max_lifetime": "10s"}}}).api
    sandbox = used(api)
    first = machine_of(vendor, sandbox)
    assert first["request"]["timeout"] == 10_000
    stop = wait_for_stop(sandbox)
    assert (stop["reason"], stop["saved"]) == ("lifetime", True)
    assert_is_back(sandbox, "restored")
    assert machine_of(vendor, sandbox)["id"] != first["id"]


@on("e2b")
@pytest.mark.parametrize("auto_pause", [True, False], ids=["pauses", "kills"])
def test_e2bs_ttl_is_not_put_off_by_activity(start_broker, vendor, auto_pause):
    options = {} if auto_pause else {"auto_pause": False}
    sandbox = used(start_broker({"providers": {"e2b": options}}).api)
    sandbox.checkpoint()
    vendor.advance(7100)
    sandbox.run(["true"])
    vendor.advance(101)
    until(lambda: sandbox.state() == "stopped", "the broker has noticed")
    assert [each["state"] for each in vendor.sandboxes()] == ["paused"] * auto_pause
    with refused("machine_lost"):
        sandbox.run(["true"])
    if auto_pause:
        assert_is_back(sandbox, "resumed", has_processes=True)
    else:
        assert sandbox.run("cat file; ls $HOME") == "a"


def test_a_restore_fetches_and_runs_the_start_hook(berth, api, cloner, remote, provider):
    remote.commit({".berth/start.sh": hook("echo started >> /work/log"), "version": "1\n"})
    berth("deploy", cloner.file)
    sandbox = api.create(agent="coder")
    assert sandbox.run("cat /work/log") == "started"
    if provider in KEEP_PROCESSES:
        [sandbox] = sandbox.fork()
    else:
        sandbox.stop()
    newest = remote.commit({"version": "2\n"})
    assert sandbox.run("cat /work/log; git rev-parse origin/main") == f"started\nstarted\n{newest}"
    assert phases(sandbox)[-2:] == ["fetch", "start"]

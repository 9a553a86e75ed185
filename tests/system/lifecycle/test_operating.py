"""Caps, settings, labels, events, metrics and usage."""

import contextlib
import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import host, needs
from support.client import refused
from support.lifecycle import configured, events, following, metrics
from support.wait import until

native = pytest.mark.native
local = pytest.mark.local
in_place = pytest.mark.model("in_place")


def wait_for_queue(api, length):
    until(lambda: metrics(api)["berth_starts_queued"] == length, f"{length} are queued")


@configured(max_running=2, max_queued=2)
def test_past_the_cap_starts_queue_in_order_and_then_are_refused(api):
    first, second, third, fourth, fifth = (api.create() for _ in range(5))
    first.wake(), second.wake()
    with ThreadPoolExecutor(2) as pool:
        waiting = []
        for sandbox in (third, fourth):
            waiting.append(pool.submit(sandbox.run, "echo hi"))
            wait_for_queue(api, len(waiting))
        with api.sent("POST", f"{fifth.url}/start") as connection:
            reply = connection.getresponse()
            assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
            assert b"lifecycle.max_running" in reply.read()
        assert (first.run("echo hi"), fifth.state()) == ("hi", "created")

        first.stop()
        assert (waiting[0].result(), fourth.state()) == ("hi", "created")
        second.remove()
        assert waiting[1].result() == "hi"


@configured(max_running=1, queue_timeout="200ms")
def test_a_queued_start_gives_up_and_the_cap_outlasts_a_restart(broker, api):
    running, waiting = api.create(), api.create()
    running.wake()
    broker.restart(signal.SIGKILL)
    with refused("busy", mentioning="max_running") as problem:
        waiting.exec("touch ran")
    assert problem["started"] is False
    running.stop()
    assert waiting.names() == []


@native
@in_place
@configured(max_starting=1)
def test_only_so_many_start_at_once(api):
    [launcher] = host.running("berth-launcher")
    sandboxes = [api.create() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        os.kill(launcher.pid, signal.SIGSTOP)
        try:
            calls = [pool.submit(sandbox.wake) for sandbox in sandboxes]
            wait_for_queue(api, 2)
            assert metrics(api)['berth_sandboxes{state="starting"}'] == 1
        finally:
            os.kill(launcher.pid, signal.SIGCONT)
        assert [call.result()["how"] for call in calls] == ["fresh"] * 3


@configured(max_starting=4)
def test_a_hundred_creates_and_fifty_get_or_creates_at_once(api):
    with ThreadPoolExecutor(100) as pool:
        assert set(pool.map(lambda _: api.create().run("echo hi"), range(100))) == {"hi"}
        same = list(pool.map(lambda number: api.create(name="one"), range(50)))
        list(pool.map(lambda sandbox: sandbox.run("echo >> log"), same))
    assert len({sandbox.id for sandbox in same}) == 1
    assert (len(api.names()), len(same[0].read("log"))) == (101, 50)


@needs.root_broker
@native
@in_place
def test_settings_resolve_from_the_deployment_to_the_sandbox(broker, api):
    earlier = api.create()
    chosen = {"memoryMib": 128, "cpuCores": 0.5, "sandboxTimeoutMs": 3_600_000}
    assert api.request("PUT", "/v1/settings", body=chosen).json == {**chosen, "maxProcesses": 512}
    with refused("invalid_request", mentioning="memoryMib"):
        api.request("PUT", "/v1/settings", body={"memoryMib": 1})
    broker.restart()
    sandbox = api.create(settings={"cpuCores": 1})
    assert sandbox.description["settings"] == {**chosen, "cpuCores": 1, "maxProcesses": 512}
    assert sandbox.exec("dd if=/dev/zero of=/dev/null bs=200M count=1")["reason"] == "out_of_memory"
    assert earlier.describe()["settings"]["memoryMib"] == 2048
    assert api.request("PUT", "/v1/settings", body={}).json == earlier.description["settings"]


@local
@in_place
def test_a_setting_that_the_provider_does_not_honour_is_dropped_with_a_note(api, capabilities):
    sandbox = api.create(settings={"memoryMib": 64, "sandboxTimeoutMs": 60_000})
    assert sandbox.description["settings"] == {"sandboxTimeoutMs": 60_000}
    assert capabilities["settings"] == ["sandboxTimeoutMs"]
    note = sandbox.description["notes"][-1]
    assert "the local provider" in note and "memoryMib" in note and "deployment configures" in note
    for call in (sandbox.pause, sandbox.snapshot, sandbox.fork):
        with refused("unsupported", mentioning="berth providers"):
            call()
    with refused("forbidden", mentioning="allowed_providers"):
        api.create(provider="native")


@local
@in_place
def test_get_or_create_refuses_other_deadlines(api):
    fields = {"name": "dev", "idleTimeoutMs": 60_000, "settings": {"sandboxTimeoutMs": 90_000}}
    assert api.create(**fields).id == api.create(**fields).id == api.create(name="dev").id
    for other, field in (({"idleTimeoutMs": 0}, "idleTimeoutMs"),
                         ({"settings": {"sandboxTimeoutMs": 1}}, "sandboxTimeoutMs")):
        with refused("conflict", mentioning=field):
            api.create(name="dev", **other)


def test_remove_by_label_goes_on_past_one_that_cannot_be_saved(start_broker, broker_config):
    api = start_broker({**broker_config, "workspaces": {"max_files": 1}}).api
    for number in range(12):
        api.create(name=f"n{number}", labels={"run": "7"}).wake()
    api.create(name="full", workspace="app", labels={"run": "7"}).run("touch 1 2")
    api.create(name="other", labels={"run": "8"})
    for query in ({}, {"label": ""}):
        with refused("invalid_request", mentioning="label"):
            api.delete("/v1/sandboxes", **query)

    items = api.delete("/v1/sandboxes", label="run=7")["items"]
    assert [each["error"]["code"] for each in items if not each["removed"]] == ["quota_exceeded"]
    assert api.names() == ["full", "other"]
    api.delete("/v1/sandboxes", label="run", force=True)
    assert api.names() == []


def test_events_tell_a_sandboxes_life_as_it_happens(api, comes_back):
    with following(api, sandbox="dev") as stream:
        api.create(name="other")
        sandbox = api.create(name="dev")
        sandbox.run("touch file")
        sandbox.stop()
        sandbox.wake()
        sandbox.remove()
        seen = [next(stream) for _ in range(9)]
    assert [(each["type"], each.get("how") or each.get("reason")) for each in seen] == [
        ("sandbox.created", None), ("sandbox.starting", None), ("sandbox.running", "fresh"),
        ("sandbox.stopping", "requested"), ("workspace.committed", None),
        ("sandbox.stopped", "requested"), ("sandbox.starting", None),
        ("sandbox.running", comes_back), ("sandbox.removed", None)]


@local
@in_place
def test_the_stream_resumes_across_a_crash_with_no_gap_or_repeat(broker, api):
    with following(api) as stream:
        api.create(name="first")
        last = next(stream)["id"]
    names = [api.create().name for _ in range(600)]
    events(api, after=last + 599)
    broker.restart(signal.SIGKILL)
    with following(api, headers={"Last-Event-ID": str(last)}, after=0) as stream:
        seen = [next(stream) for _ in range(601)]
    assert [each["id"] for each in seen] == list(range(last + 1, last + 602))
    assert [each.get("sandbox", each["type"]) for each in seen] == [*names, "broker.started"]


@local
@in_place
def test_a_reader_is_told_of_events_that_are_no_longer_kept(broker, api):
    api.create()
    last = events(api)[-1]["id"]
    broker.stop()
    with contextlib.closing(sqlite3.connect(broker.home / "berth.db")) as database, database:
        database.execute("DELETE FROM events WHERE number < ?", [last])
    broker.start()
    kept = ["sandbox.created", "broker.started"]
    for after, expected in ((last - 1, kept), (1, ["gap", *kept]), (last + 9, ["gap", *kept])):
        assert [each["type"] for each in events(api, after=after)] == expected
    with refused("invalid_request", mentioning="after"):
        events(api, after="yesterday")


def test_metrics_count_what_happened(api, sandbox):
    before = metrics(api)
    sandbox.run("touch file")
    sandbox.stop()
    grown = {name: value - before.get(name, 0) for name, value in metrics(api).items()}
    for name in ('berth_wakes_total{how="fresh"}', 'berth_stops_total{reason="requested"}',
                 'berth_sandboxes{state="stopped"}', "berth_start_seconds_count",
                 'berth_commits_total{outcome="version"}',
                 'berth_http_requests_total{method="POST",route="/v1/sandboxes/{name}/stop",'
                 'status="200"}'):
        assert grown[name] == 1, name


def test_inspect_measures_cpu_memory_and_disk(sandbox):
    assert sandbox.describe()["usage"] == {}
    sandbox.wake()
    assert sandbox.describe()["usage"]["memoryBytes"] < 20 << 20
    sandbox.run("head -c 30000000 /dev/zero > $HOME/file")
    sandbox.run(["python3", "-c", "import time\nwhile time.process_time() < 0.3: pass"])
    script = "held = b'x' * (50 << 20); print('ready', flush=True); input()"
    sandbox.start(["python3", "-c", script], openStdin=True).wait_for("ready")
    usage = until(lambda: (usage := sandbox.describe()["usage"])["diskBytes"] > 1e6 and usage,
                  "the disk has been measured again")
    assert 30e6 <= usage["diskBytes"] < 31e6
    assert 50 << 20 < usage["memoryBytes"] < 120 << 20
    assert usage["cpuMs"] >= 280

"""Vendors that are slow, busy, forgetful or wrong."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import data
from support.client import refused
from support.sandbox import ending
from support.vendors import captures, machine_of, on
from support.wait import until, until_empty

CREATE = {"daytona": r"/api/sandbox$", "e2b": r"/v2/sandboxes$", "modal": r"/SandboxCreateV2$",
          "opencomputer": r"/api/sandboxes$", "vercel": r"/v3/sandboxes$"}
CAPTURE = {"daytona": r"/snapshot$", "e2b": r"/snapshots$", "modal": r"/TaskSnapshotFilesystem$",
           "opencomputer": r"/checkpoints$", "vercel": r"/snapshot$"}


@pytest.fixture
def broker_config(provider):
    return {"providers": {provider: {"request_timeout": "2s"}},
            "lifecycle": {"reconcile_interval": "200ms"}}


@pytest.fixture
def api(broker):
    """What a provider makes once has been made."""
    sandbox = broker.api.create()
    sandbox.run(["true"])
    sandbox.remove()
    return broker.api


@pytest.mark.parametrize("fault", [{"lose_reply": True}, {"drop": True}, {"status": 503}],
                         ids=["lost-reply", "lost-request", "503"])
def test_an_uncertain_create_ends_with_one_machine(api, vendor, provider, fault):
    vendor.fault("POST", CREATE[provider], **fault)
    before = len(vendor.requests("POST", CREATE[provider]))
    assert api.create().run("echo hi") == "hi"
    assert vendor.pending_faults() == [] and len(vendor.sandboxes()) == 1
    if "lose_reply" in fault and provider != "modal":  # Which is asked again, with the same key.
        assert len(vendor.requests("POST", CREATE[provider])) == before + 1


@pytest.mark.parametrize("provider, settings", [("modal", {"forgets_idempotency_keys": True}),
                                                ("opencomputer", {"list_lag": 0.3})])
def test_a_lost_reply_is_survived_even_so(api, vendor, provider, settings):
    bystander = api.create().start("sleep 300")
    vendor.set(**settings)
    vendor.fault("POST", CREATE[provider], lose_reply=True)
    api.create().run(["true"])
    assert len(vendor.sandboxes()) == 2 and bystander.describe()["state"] == "running"


@on("opencomputer")
def test_one_that_is_listed_too_late_is_destroyed_when_it_is(api, vendor, provider):
    vendor.set(list_lag=60)
    vendor.fault("POST", CREATE[provider], lose_reply=True)
    sandbox = api.create()
    sandbox.run(["true"])
    assert len(vendor.sandboxes()) == 2
    vendor.advance(61)
    until(lambda: len(vendor.sandboxes()) == 1, "the first is destroyed")
    assert "wake" not in sandbox.exec(["true"])


def test_a_broker_killed_during_a_create_leaves_no_orphan(broker, api, vendor):
    sandbox = api.create()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(sandbox.exec, ["true"])
        until(vendor.sandboxes, "the vendor has made it")
        broker.stop(signal.SIGKILL)
    broker.start()
    until(lambda: sandbox.state() != "starting", "the broker has looked")
    sandbox.remove()
    until_empty(vendor.sandboxes, "machines")


def test_a_snapshot_whose_reply_is_lost_is_not_taken_twice(api, vendor, provider):
    sandbox = api.create()
    sandbox.run("echo kept > $HOME/file")
    before = len(captures(vendor))
    vendor.fault("POST", CAPTURE[provider], lose_reply=True)
    [fork] = sandbox.fork()
    assert vendor.pending_faults() == [] and len(captures(vendor)) == before + 1
    assert fork.run("cat $HOME/file") == "kept"


def test_retry_after_is_waited_out_unless_it_is_too_long(api, vendor, provider):
    vendor.fault("POST", CREATE[provider], status=429, retry_after=1)
    began = time.monotonic()
    api.create().run(["true"])
    assert time.monotonic() - began >= 1 and len(vendor.sandboxes()) == 1

    vendor.fault("POST", CREATE[provider], status=429, retry_after=3600, times=None)
    with refused("busy", mentioning="at a limit"):
        api.create().run(["true"])


@pytest.mark.parametrize("fault", ["empty", "garbage", "hang"])
def test_a_useless_reply_is_tried_again(api, vendor, provider, fault):
    route = {"daytona": "/process/execute$", "e2b": "/Start$", "modal": "/TaskExecWait$",
             "opencomputer": "/run-async$", "vercel": "/cmd$"}[provider]
    vendor.fault("POST", route, **{fault: True})
    assert api.create().run("echo hi") == "hi"
    assert vendor.pending_faults() == [] and len(vendor.sandboxes()) == 1


@on("daytona", "e2b", "modal", "vercel")
def test_orphans_are_found_on_every_page_and_another_brokers_machines_are_left(
        start_broker, broker, api, vendor):
    others = start_broker().api.create().start("sleep 300")
    sandboxes = [api.create() for _ in range(3)]
    broker.stop()
    database = {path: path.read_bytes() for path in broker.home.glob("berth.db*")}
    broker.start()
    for sandbox in sandboxes:
        sandbox.run(["true"])
    broker.stop()
    # As after a restore from a backup that had neither the sandboxes nor their machines.
    for path in [*broker.home.glob("berth.db*"), *broker.home.glob("hosted/*/machines/*")]:
        path.unlink()
    for path, content in database.items():
        path.write_bytes(content)
    vendor.set(page_size=1)
    broker.start()
    for sandbox in sandboxes:
        sandbox.remove()
    until(lambda: len(vendor.sandboxes()) == 1, "only the other broker's is left")
    assert others.describe()["state"] == "running"


@pytest.mark.full
@on("daytona", "e2b", "opencomputer")
def test_an_unknown_state_is_named_and_costs_no_machine(api, vendor):
    sandbox = api.create()
    sandbox.run("echo kept > $HOME/file")
    sandbox.stop()
    machine = machine_of(vendor, sandbox)["id"]
    vendor.act("state", machine, "levitating")
    with refused("unavailable", mentioning="levitating"):
        sandbox.run(["true"])
    vendor.act("state", machine, None)
    assert sandbox.run("cat $HOME/file") == "kept"
    assert machine_of(vendor, sandbox)["id"] == machine


@on("modal")
def test_expired_tokens_are_renewed(api, vendor):
    sandbox = api.create()
    sandbox.run("touch file")
    before = len(vendor.requests("POST", "/AuthTokenGet"))
    vendor.advance(3600)
    assert sandbox.checkpoint()["notes"] == [] and len(captures(vendor)) == 1
    api.create().run(["true"])
    assert len(vendor.requests("POST", "/AuthTokenGet")) > before


@on("modal")
def test_a_start_that_is_slow_to_have_a_task_is_awaited(api, vendor):
    vendor.set(slow_start=True)
    assert api.create().run("echo hi") == "hi"


@on("daytona")
def test_a_snapshot_that_has_become_inactive_is_activated(api, vendor):
    sandbox = api.create()
    sandbox.run("echo kept > $HOME/file")
    [fork] = sandbox.fork()
    vendor.advance(15 * 24 * 3600)
    assert fork.run("cat $HOME/file") == "kept"
    assert vendor.requests("POST", "/activate$")


def test_a_cut_stream_loses_and_repeats_no_byte(api, vendor):
    sandbox = api.create()
    sent = bytes(range(256)) * 4096 + data.sequence(200_000)
    with sandbox.stream(["cat"], openStdin=True) as stream:
        stream.expect("started")
        for start in range(0, len(sent), 200_000):
            stream.send(sent[start:start + 200_000])
            vendor.cut_streams()
            stream.receive_until(lambda: len(stream.stdout) >= min(len(sent), start + 100_000))
        stream.receive_until(lambda: len(stream.stdout) >= len(sent))
        assert stream.stdout == sent
    assert "lastStop" not in sandbox.describe()


def test_a_running_sandbox_needs_nothing_of_the_vendors_api(api, vendor):
    sandbox = api.create()
    sandbox.run(["true"])
    for method in "GET", "POST":
        vendor.fault(method, "/(api|v2|sandboxes|modal)", status=503, times=None)
    assert ending(sandbox.exec("exit 3")) == ("exited", 3)
    vendor.clear_faults()


@on("modal", "vercel")
def test_a_snapshot_is_not_given_up_for_an_error_that_is_about_something_else(api, vendor,
                                                                              provider):
    sandbox = api.create()
    sandbox.run("echo kept > $HOME/file")
    sandbox.stop()
    for route in CREATE[provider], {"modal": "/TaskExecStart$", "vercel": "/cmd$"}[provider]:
        vendor.fault("POST", route, status=404, times=None)
        with refused("unavailable"):
            sandbox.run(["true"])
        vendor.clear_faults()
    assert sandbox.run("cat $HOME/file") == "kept"


@on("modal")
def test_one_whose_snapshot_is_refused_goes_on_working(api, vendor, provider):
    sandbox = api.create()
    sandbox.run("echo kept > $HOME/file")
    vendor.fault("POST", CAPTURE[provider], status=400, times=None)
    with refused("invalid_request"):
        sandbox.stop()
    assert sandbox.run("cat $HOME/file") == "kept"
    vendor.clear_faults()


@on("vercel")
def test_a_withdrawal_that_the_vendor_fails_is_made_later(api, vendor):
    sandbox = api.create(egress={"mode": "open"})
    sandbox.run(["true"])
    vendor.fault("POST", "/network-policy$", status=400, times=None)
    with refused("invalid_request"):
        api.request("PUT", f"{sandbox.url}/egress", body={"mode": "off"})
    assert machine_of(vendor, sandbox)["internet"]
    vendor.clear_faults()
    until(lambda: not machine_of(vendor, sandbox)["internet"], "it is closed")


@on("daytona")
def test_commands_outlive_an_outage_that_outlasts_the_heartbeats(start_broker, vendor):
    broker = start_broker({"lifecycle": {"heartbeat_interval": "200ms"}})
    sandbox = broker.api.create()
    process = sandbox.start("sleep 300")
    vendor.fault("GET", "", drop=True, times=None)
    vendor.cut_streams()
    until(lambda: broker.log().partition("heartbeat_missed")[2].count("provider_failed") >= 4,
          "the broker has given up on the guest, and cannot ask the vendor")
    vendor.clear_faults()
    sandbox.run(["true"])
    assert process.describe()["state"] == "running"

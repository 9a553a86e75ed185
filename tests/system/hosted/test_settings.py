"""What each vendor honours, and what it is told."""

import re

import pytest

from support import programs
from support.client import refused
from support.lifecycle import wait_for_stop
from support.members import add_member
from support.vendors import NAMES, machine_of, on

INTERNET = "curl -sm 2 --noproxy '*' http://203.0.113.10/"  # The stand-in's own listener.
HONOURED = {"daytona": [], "e2b": ["sandboxTimeoutMs"], "opencomputer": ["sandboxTimeoutMs"],
            "modal": ["cpuCores", "memoryMib", "sandboxTimeoutMs"],
            "vercel": ["cpuCores", "memoryMib", "sandboxTimeoutMs"]}
can_block = on("daytona", "e2b", "modal", "vercel")


def started(api, vendor, **fields):
    sandbox = api.create(**fields)
    sandbox.run(["true"])
    return machine_of(vendor, sandbox)


def test_settings_are_honoured_or_dropped_with_a_note_that_names_the_provider(api, provider):
    asked = {"cpuCores": 2, "memoryMib": 4096, "sandboxTimeoutMs": 600_000}
    described = api.create(settings=asked).description
    assert described["settings"] == {name: asked[name] for name in HONOURED[provider]}
    dropped = [name for name in asked if name not in HONOURED[provider]]
    assert described["notes"] == [
        f"the {provider} provider does not enforce {', '.join(dropped)}; the deployment "
        "configures them, not the sandbox"] * bool(dropped)
    assert api.create().description["notes"] == []


@on("e2b", "modal", "opencomputer", "vercel")
def test_a_timeout_stops_it_with_its_files_saved(api, vendor):
    sandbox = api.create(settings={"sandboxTimeoutMs": 1500})
    sandbox.write("file", b"kept")
    assert wait_for_stop(sandbox)["reason"] == "lifetime"
    assert not any(each["running"] for each in vendor.sandboxes())
    assert sandbox.read("file") == b"kept"


@on("modal")
def test_modal_is_given_limits_and_not_only_requests(api, vendor):
    def size(**settings):
        machine = started(api, vendor, settings=settings)
        return [machine[key] for key in ("cpus", "memory_reserved_mib", "memory_mib", "runtime")]

    assert size() == [1.5, 2048, 2048, "gvisor"]
    assert size(cpuCores=0.5, memoryMib=512) == [0.5, 512, 512, "gvisor"]
    assert size(memoryReservedMib=128, memoryMib=16384) == [1.5, 128, 16384, "gvisor"]


@on("modal")
def test_a_vm_on_modal_stays_one_after_a_restart(broker, api, vendor):
    sandbox = api.create(isolation="vm")
    broker.restart()
    sandbox.run(["true"])
    assert machine_of(vendor, sandbox)["runtime"] == "vm"


@on("vercel")
def test_vercels_size_is_rounded_up_and_left_out_if_none_is_set(api, vendor):
    for settings, vcpus in [({}, None), ({"cpuCores": 0.5}, 1), ({"cpuCores": 3}, 4),
                            ({"memoryMib": 2049}, 2), ({"cpuCores": 1, "memoryMib": 9000}, 8),
                            ({"cpuCores": 8, "memoryMib": 16384}, 8)]:
        request = started(api, vendor, settings=settings)["request"]
        assert request.get("resources") == (vcpus and {"vcpus": vcpus}), settings
        assert request["timeout"] == 45 * 60_000
    for settings in {"cpuCores": 8.5}, {"memoryMib": 16385}:
        with refused("unsupported", mentioning="vercel provider gives at most 8 cpuCores"):
            api.create(settings=settings)


@on("vercel")
def test_vercels_ceilings_follow_the_plan(start_broker, vendor):
    api = start_broker({"providers": {"vercel": {"max_vcpus": 32, "max_lifetime": "5h"}}}).api
    with refused("invalid_request", mentioning="must fit the plan"):
        api.create().run(["true"])
    vendor.set(max_vcpus=32, max_timeout_ms=24 * 3_600_000)
    request = started(api, vendor, settings={"cpuCores": 9})["request"]
    assert (request["resources"], request["timeout"]) == ({"vcpus": 16}, 5 * 3_600_000)


@on("e2b")
def test_the_cap_of_e2bs_hobby_tier_is_explained(start_broker, vendor):
    vendor.set(max_timeout=3600)
    with refused("invalid_request", mentioning="Hobby tier caps a sandbox's time at 1 hour"):
        start_broker().api.create().run(["true"])
    api = start_broker({"providers": {"e2b": {"ttl": "1h"}}}).api
    assert started(api, vendor)["request"]["timeout"] == 3600


@can_block
def test_the_internet_is_blocked_unless_granted_and_a_grant_changes_at_once(api, site):
    def set_egress(**grant):
        api.request("PUT", f"{sandbox.url}/egress", body=grant)

    sandbox = api.create()
    assert not sandbox.succeeds(INTERNET)
    denied = sandbox.exec(f"curl -sf http://{site.host}/")
    assert denied["exitCode"] != 0 and "127.0.0.2" in str(denied["egressDenied"])
    set_egress(mode="allow", allow=[site.host])
    assert sandbox.run(f"curl -sf http://{site.host}/") == f"hello from {site.host}"
    assert not sandbox.succeeds(INTERNET)
    set_egress(mode="open")
    assert sandbox.run(INTERNET) == "internet"
    sandbox.stop()
    set_egress(mode="off")
    assert not sandbox.succeeds(INTERNET)
    assert api.create(egress={"mode": "open"}).run(INTERNET) == "internet"


@on("e2b")
def test_a_paused_sandbox_is_closed_so_that_its_processes_wake_with_no_old_grant(api, vendor):
    sandbox = api.create(egress={"mode": "open"})
    sandbox.run(["true"])
    sandbox.pause()
    assert not machine_of(vendor, sandbox)["internet"]
    assert sandbox.run(INTERNET) == "internet"


@on("modal")
def test_one_that_began_open_can_be_closed(api):
    sandbox = api.create(egress={"mode": "open"})
    assert sandbox.run(INTERNET) == "internet"
    api.request("PUT", f"{sandbox.url}/egress", body={"mode": "off"})
    assert not sandbox.succeeds(INTERNET)


@on("vercel")
def test_rounding_up_does_not_take_a_member_past_a_quota(api):
    member = add_member(api, "ci", quotas={"memoryMib": 2048})
    with refused("forbidden", mentioning="round this up to 2 cpuCores and 4096 memoryMib"):
        member.create()
    member.create(settings={"cpuCores": 1})


@on("daytona")
def test_a_daytona_tier_that_cannot_block_the_network_refuses_with_the_reason(api, vendor):
    vendor.set(fixed_network=True)
    with refused("invalid_request", mentioning="tiers 1 and 2"):
        api.create().run(["true"])
    assert vendor.sandboxes() == []
    api.create(egress={"mode": "open"}).run(["true"])


@on("opencomputer")
def test_opencomputer_refuses_a_sandbox_with_no_open_grant(start_broker):
    api = start_broker({"default_egress": "off"}).api
    for fields in {}, {"egress": {"mode": "allow", "allow": ["example.com"]}}:
        with refused("unsupported", mentioning="cannot block egress") as problem:
            api.create(**fields)
        assert "default_egress: open" in problem["detail"]
    assert api.create(egress={"mode": "open"}).run(INTERNET) == "internet"


@on("opencomputer")
def test_a_stored_secret_wins_over_the_deployments_anthropic_key(start_broker, vendor):
    api = start_broker({"providers": {"opencomputer": {"anthropic_api_key": "sk-of-all"}}}).api
    member = add_member(api, "ci")
    ours, theirs = api.create(), member.create()
    assert ours.run("echo $ANTHROPIC_API_KEY") == "sk-of-all"
    api.request("PUT", "/v1/secrets/ANTHROPIC_API_KEY", body={"value": "sk-stored"})
    assert ours.run("echo $ANTHROPIC_API_KEY") == "sk-stored"
    assert theirs.run("echo $ANTHROPIC_API_KEY") == "sk-of-all"
    assert "sk-of-all" not in str(vendor.requests())


@on("e2b")
def test_on_e2b_a_model_key_comes_only_from_a_secret(start_broker):
    api = start_broker(env={"ANTHROPIC_API_KEY": "sk-of-berthd"}).api
    assert api.create().run("echo ${ANTHROPIC_API_KEY-none}") == "none"
    api.request("PUT", "/v1/secrets/ANTHROPIC_API_KEY", body={"value": "sk-stored"})
    assert api.create(secrets=["ANTHROPIC_API_KEY"]).run("echo $ANTHROPIC_API_KEY") == "sk-stored"


def test_root_is_had_only_with_a_writable_root(api):
    plain = api.create()
    assert plain.run("id -u; grep NoNewPrivs /proc/self/status") == "10001\nNoNewPrivs:\t1"
    assert not plain.succeeds("touch /usr/file")
    assert not plain.succeeds("sudo -n true", user="user")
    assert api.create(rootfs="writable").run("touch /usr/file; id -u") == "0"
    assert api.create(rootfs="writable", user="user").run("sudo -n id -u") == "0"


@pytest.mark.parametrize("provider", ["local"])
def test_the_comparison_in_the_docs_is_that_of_the_capabilities(start_broker):
    def yes(flag):
        return "yes" if flag else "no"

    def row_of(can):
        minutes = can.get("maxLifetimeMs", 0) // 60_000
        cap = f"{minutes // 60} h" if minutes % 60 == 0 else f"{minutes} min"
        kinds = {"namespaces": "container", "vm": "VM", "none": "none"}[can["isolation"]]
        return [kinds + " or VM" * can["offersVms"], ", ".join(can["egressModes"]),
                yes({"cpuCores", "memoryMib"} <= set(can["settings"])),
                yes("sandboxTimeoutMs" in can["settings"]), cap if minutes else "none",
                {"in_place": "same machine", "snapshot": "snapshot"}[can["savedState"]],
                yes(can["stopKeepsProcesses"]), yes(can["pause"]), yes(can["snapshotStopsMachine"])]

    api = start_broker({"allowed_providers": ["local", *NAMES]}).api
    page = (programs.REPOSITORY / "docs/providers.md").read_text()
    table = page.partition("## Comparison")[2].partition("\n## ")[0]
    documented = {name: rest.split(" | ")
                  for name, rest in re.findall(r"^\| `(\w+)` \| (.*) \|$", table, re.M)}
    assert documented == {each["name"]: row_of(each["capabilities"])
                          for each in api.items("/v1/providers") if each["name"] in NAMES}

"""Credentials, `berth doctor`, `berth check`, `berth up`, and moving between providers."""

import base64
import contextlib
import os
import socket
import ssl
import subprocess
import sys

import pytest
import yaml

from support import checking, programs, trees, vendors
from support.archives import busybox_root, tar
from support.broker import Broker
from support.client import refused
from support.stand_in import unpacked_image
from support.vendors import machine_of, on
from support.workspaces import Workspace

CREDENTIAL = {"modal": "token_secret", "vercel": "token"}
CANARY = "203.0.113.10:80"  # In the stand-in's own network namespace.


def secret_of(vendor):
    return vendor.key.rpartition(":")[2]


def status_of(vendor, host, *headers):
    """Of a request to one of the stand-in's hosts for ports."""
    name, _, port = host.partition(":")
    context = ssl.create_default_context(cafile=vendor.ca_file)
    with context.wrap_socket(socket.create_connection(("127.0.0.1", int(port))),
                             server_hostname=name) as connection:
        lines = ["GET / HTTP/1.1", f"Host: {host}", *headers, "\r\n"]
        connection.sendall("\r\n".join(lines).encode())
        return int(connection.recv(4096).split()[1])


def test_doctor_tries_the_credentials(broker, berth, vendor, provider):
    report = berth("doctor")
    assert "accepts them" in report and "one was made, ran a command, and was removed" in report

    good = broker.config_file.read_text()
    broker.config_file.write_text(good.replace(secret_of(vendor), "wrong-0123456789"))
    broker.restart()
    berth.env["SANDBOX_BROKER_URL"] = broker.url
    result = berth.attempt("doctor")
    assert result.returncode == 1
    assert f"check the credentials in providers.{provider}" in result.stdout.decode()
    assert "wrong-0123456789" not in result.stdout.decode() + broker.log()
    broker.config_file.write_text(good)
    broker.restart()


@on("e2b")
def test_a_credential_is_taken_only_from_where_the_configuration_says(start_broker, vendor,
                                                                      scratch):
    def api_with(key, **env):
        return start_broker({"providers": {"e2b": {"api_key": key}}}, env=env).api

    (scratch / "key").write_text(f"{vendor.key}\n")
    api_with(f"file:{scratch}/key").create().run(["true"])
    api_with("env:OUR_KEY", OUR_KEY=vendor.key).create().run(["true"])
    for key, cause in [("", "has no value"), ("env:OUR_KEY", "'OUR_KEY' is not set"),
                       (f"file:{scratch}/absent", "cannot be read")]:
        with refused("unavailable", mentioning=cause):
            api_with(key, E2B_API_KEY=vendor.key).create()


def test_no_credential_enters_a_sandbox_or_a_log(broker, api, vendor):
    sandbox = api.create(rootfs="writable")
    sandbox.stop()
    sandbox.run("echo findable > /tmp/control")
    [record] = broker.home.glob(f"hosted/*/machines/{sandbox.id}")
    guest_secret = yaml.safe_load(record.read_text())["guestSecret"]
    places = "/tmp /opt /var/lib/berth-guest /etc /root /home /proc/[0-9]*/{environ,cmdline}"
    everything = vendor.run(machine_of(vendor, sandbox)["id"],
                            ["bash", "-c", f"grep -rah '' {places} 2> /dev/null"])[1]
    assert b"findable" in everything
    for secret in secret_of(vendor), guest_secret:
        assert secret.encode() not in everything and secret not in broker.log()
    assert secret_of(vendor) not in str([each["body"] for each in vendor.requests()])


@on("vercel")  # Whose ports are public.
def test_the_guests_port_is_useless_without_the_secret(broker, api, vendor):
    def visit(*headers):
        key = base64.b64encode(os.urandom(16)).decode()
        return status_of(vendor, host, "Upgrade: websocket", "Connection: Upgrade",
                         "Sec-WebSocket-Version: 13", f"Sec-WebSocket-Key: {key}", *headers)

    sandbox = api.create()
    with sandbox.stream(["cat"], openStdin=True) as stream:
        stream.expect("started")
        record = yaml.safe_load((broker.home / "hosted/vercel/machines" / sandbox.id).read_text())
        host = record["access"]["url"].removeprefix("https://")
        assert visit() == visit("X-Berth-Secret: guess") == 403
        assert visit(f"X-Berth-Secret: {record['guestSecret']}") == 101
        stream.send(b"still here")
        stream.wait_for(b"still here")


@on("opencomputer")  # Whose every port is public unless it is told otherwise.
def test_a_sandboxs_own_ports_are_not_public(broker, api, vendor):
    sandbox = api.create()
    sandbox.start("exec python3 -um http.server 8000").wait_for("Serving")
    record = yaml.safe_load(next(broker.home.glob("hosted/*/machines/*")).read_text())
    host = f"{record['id']}-p8000.{vendor.domain}"
    assert status_of(vendor, host) == 401
    assert status_of(vendor, host, f"Authorization: Bearer {record['access']['token']}") == 200


@on("e2b")
def test_nothing_is_sent_to_a_server_that_is_not_trusted(start_broker, vendor):
    broker = start_broker({"egress": {}})
    sandbox = broker.api.create()
    with refused("unavailable", mentioning="certificate"):
        sandbox.run(["true"])
    assert vendor.requests() == []
    broker.config_file.write_text(broker.config_file.read_text().replace(
        "egress: {}", f"egress: {{ca_file: {vendor.ca_file}}}"))
    broker.restart()
    sandbox.run(["true"])


def test_check_reports_what_the_vendor_enforces(berth, provider):
    exposed = {"root", "processes"}
    if provider == "opencomputer":
        exposed.add("internet")
    report = checking.check(berth, "--canary", CANARY)
    found = checking.not_held(report)
    # The stand-ins limit what the vendors size by their templates.
    unpromised = set() if provider in ("modal", "vercel") else {"cpu", "memory"}
    assert {name: verdict for name, verdict in found.items() if name not in unpromised} == (
        dict.fromkeys(exposed, "exposed"))


@pytest.mark.full
@on("modal")
def test_check_does_not_take_a_vendors_word_for_its_firewall(berth, vendor):
    assert checking.row(checking.check(berth), "internet")["verdict"] == "unproven"
    # The change is acknowledged, and not made.
    vendor.fault("POST", "/TaskSetNetworkAccess$", empty=True, times=None)
    row = checking.row(checking.check(berth, "--canary", CANARY), "internet")
    assert row["verdict"] == "unproven" and "even with an open grant" in row["detail"]


@pytest.mark.full
@on("modal")
def test_up_on_modal_is_a_container_whose_memory_bursts(berth, api, vendor):
    vendor.set(built_roots={"openssh-server": str(unpacked_image("dev"))})
    rows = dict(line.split(None, 1) for line in berth("up").splitlines())
    machine = machine_of(vendor, api.sandbox("dev"))
    assert [machine[key] for key in ("runtime", "memory_reserved_mib", "memory_mib")] == [
        "gvisor", 128, 16384]
    assert berth.shell(f"{rows['ssh']} 'id -un; pgrep dockerd'").stdout == b"sandbox\n"


@pytest.mark.full
@on("modal")
def test_up_with_vm_on_modal_has_fixed_memory_swap_and_docker(vm_stock, berth, api, vendor,
                                                              scratch):
    vm_stock.add_image("dev")
    vm_stock.furnish(scratch / "vms", with_roots=False)
    with contextlib.closing(Broker(scratch / "vms", {"sandbox_provider": "vm"})) as vms:
        vms.start()
        vendor.set(vm_broker={"url": vms.url, "token": vms.token, "image": "dev"})
        try:
            berth("up", "--vm", "--memory", "1")
            sandbox = api.sandbox("dev")
            machine = machine_of(vendor, sandbox)
            assert [machine[key] for key in ("runtime", "memory_reserved_mib", "memory_mib")] == [
                "vm", 1024, 1024]
            assert int(sandbox.run("awk '/SwapTotal/ {print $2}' /proc/meminfo")) > 2040 << 10
            sandbox.write("image.tar", tar(busybox_root()))
            with api.patient():
                assert sandbox.run("docker import image.tar small > /dev/null; "
                                   "docker run --rm small echo nested") == "nested"
        finally:
            api.remove_everything()


@pytest.mark.parametrize("provider", ["native"])
def test_one_workspace_travels_through_all_five_and_back_unchanged(start_broker, stand_in, scratch):
    def visit(name, change=lambda sandbox: None):
        sandbox = api.create(provider=name, workspace="travelling", egress={"mode": "open"})
        found = trees.describe(sandbox)
        change(sandbox)
        left = trees.describe(sandbox)
        sandbox.remove()
        return found, left

    all_five = [stand_in(name) for name in vendors.NAMES]
    api = start_broker({
        "allowed_providers": ["native", *vendors.NAMES],
        "providers": {each.name: vendors.options_for(each) for each in all_five},
        "egress": {"ca_file": str(vendors.authorities_of(scratch, *all_five))}}).api
    _, made = visit("native", trees.make_awkward)
    for name in *vendors.NAMES, "native":
        assert visit(name) == (made, made), name
    assert Workspace(api, "travelling").log() == [1]

    expected = made
    for name in vendors.NAMES:
        found, left = visit(name, lambda sandbox: sandbox.run(f"echo {name} >> log; ln log {name}"))
        assert found == expected != left, name
        expected = left
    assert visit("native")[0] == expected


@on("daytona")
def test_the_contract_can_be_run_on_an_account(vendor, scratch):
    account = scratch / "account.yaml"
    account.write_text(yaml.safe_dump({"providers": {"daytona": vendors.options_for(vendor)},
                                       "egress": {"ca_file": vendor.ca_file}}))
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "hosted", "--full", f"--live={account}",
         "tests/system/contract/test_lifecycle.py", "-k", "racing_first or removed_name"],
        cwd=programs.REPOSITORY, capture_output=True, text=True)
    assert "1 passed, 1 skipped" in result.stdout, result.stdout
    assert vendor.requests("POST", "/sandbox$") and vendor.sandboxes() == []

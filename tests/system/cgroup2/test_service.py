"""deploy/systemd, under a real systemd on cgroup v2."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import cloud_kernel
from virtual_machine import VirtualMachine, copy, install_program

pytestmark = [
    pytest.mark.native,
    pytest.mark.skipif(not cloud_kernel.available(), reason="needs Debian's amd64 cloud kernel"),
]

BUILD = Path(os.environ.get("BERTH_BUILD") or Path(__file__).parents[3] / "build/release")
DEPLOY = Path(__file__).parents[3] / "deploy/systemd"
TOKEN = "the-token-of-this-test"

INIT = """#!/bin/sh
insmod /overlay.ko
chown -hR 0:0 /usr /etc /root
exec /usr/lib/systemd/systemd --unit=serve.service
"""
UNTIL_SERVING = """
until berth daemon status --json >/run/status; do
  systemctl --quiet is-active berth || { cat /run/berthd.log >&2; exit 1; }
done
cat /run/status
"""


def add_systemd(root):
    for program in Path("/lib/systemd/systemd"), *Path("/lib/systemd").glob("systemd-executor"):
        install_program(program, root, "usr/lib/systemd")
    for name in "systemctl", "systemd-sysusers", "systemd-analyze":
        install_program(Path(shutil.which(name)), root, "usr/bin")
    units = root / "usr/lib/systemd/system"
    for unit in DEPLOY.glob("*.service"):
        copy(unit, units / unit.name)
    for target in "sysinit", "basic":
        (units / f"{target}.target").write_text("[Unit]\n")
    (units / "serve.service").write_text("[Service]\nExecStart=/serve\n")
    (units / "berth.service.d").mkdir()
    (units / "berth.service.d/log.conf").write_text(
        "[Service]\nStandardOutput=append:/run/berthd.log\n")
    copy(DEPLOY / "berth.yaml", root / "etc/berth/berth.yaml")
    (root / "etc/berth/environment").write_text(f"SANDBOX_BROKER_TOKEN={TOKEN}\n")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/os-release").write_text("ID=test\n")
    (root / "var/lib").mkdir()
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    subprocess.run(["chmod", "-R", "a+rX", root], check=True)


@pytest.fixture
def run(tmp_path):
    """Runs a script that must succeed as root in the VM, and returns its output."""
    def run(script):
        result = machine.run("root", "env", "SANDBOX_BROKER_URL=http://127.0.0.1:7411",
                             f"SANDBOX_BROKER_TOKEN={TOKEN}", "sh", "-ec", script)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    machine = VirtualMachine(tmp_path, BUILD, cloud_kernel.fetch(), add_systemd)
    try:
        machine.wait_until_ready()
        yield run
    finally:
        machine.stop()
        shutil.rmtree(tmp_path)


@pytest.mark.full
def test_the_service_confines_sandboxes_and_is_restarted_under_them(run):
    def broker():
        return json.loads(run(UNTIL_SERVING))["pid"]

    def user_of(pid):
        return run(f"stat -c %U /proc/{pid}")

    assert run("systemd-analyze verify --man=no berth.service berth-sandboxes.service 2>&1") == ""
    run("systemctl start berth")
    first = broker()
    assert [user_of(first), user_of(run("pidof berth-launcher"))] == ["berth", "root"]
    run("berth create kept && berth exec kept -d -- tail -f /dev/null")
    command = run("pidof tail")
    assert "/berth-sandboxes.service/berth-" in run(f"cat /proc/{command}/cgroup")

    run("systemctl daemon-reload && systemctl restart berth")
    assert broker() != first
    assert run("pidof tail") == command
    run("berth exec kept -- pidof tail")
    # Its memory trial also shows that an OOM kill stops neither unit.
    run("berth check")
    assert run("systemctl is-active berth berth-sandboxes").split() == ["active", "active"]

    run("berth exec kept -- sh -c 'echo intact > /work/file' && systemctl stop berth-sandboxes")
    assert run("pidof tail berth-guest berthd || true") == ""
    assert run("systemctl show --value -p Result berth-sandboxes") == "success"
    run("systemctl start berth")
    broker()
    assert run("berth start kept >/dev/null && berth exec kept -- cat /work/file") == "intact"

"""`berth check` passes a sound deployment, and fails what is really broken."""

import os

import pytest

from support import needs, users
from support.archives import busybox_root, file, tar
from support.checking import LIMITS, check, failures, not_held, row
from support.cli import Cli

BROKEN_BROWSER = file("bin/chromium", b"#!/bin/sh\necho no libnss3 >&2\nexit 1\n", 0o755)
ECHOING_BROWSER = file("bin/chromium", b'#!/bin/sh\necho "$@"\n', 0o755)


@needs.root_broker
@pytest.mark.native
def test_all_holds_with_no_broker_running_and_none_is_left(private_berth):
    table, _, summary = private_berth("check").partition("\n\n")
    rows = [line.split()[:3] for line in table.splitlines()]
    assert rows[0] == ["GROUP", "CHECK", "VERDICT"]
    assert {name for _, name, verdict in rows if verdict == "held"} - {"browser"} == {
        "user", "capabilities", "privileges", "root", "work", "restart", "neighbour-files",
        "database", "internet", "host", "neighbour", "broker", "sockets", "egress-off",
        "open-grant", *LIMITS}
    assert summary == "All held with the native provider and the image host.\n"
    assert private_berth.attempt("daemon", "status").returncode == 1
    assert list((private_berth.home / "native/machines").iterdir()) == []


@needs.root_broker
@pytest.mark.native
@pytest.mark.parametrize("broker_config", [{"default_egress": "open"}])
def test_it_needs_nothing_from_the_image_and_ignores_the_default_grant(api, berth):
    api.import_image("empty", tar([file("file")]))
    bystander = api.create()
    bystander.write("/work/file", b"content")
    report = api.post("/v1/check", image="empty")
    assert (report["ok"], report["image"], not_held(report)) == (True, "empty", {})
    assert row(report, "browser")["verdict"] == "noted"
    assert api.names() == [bystander.name] and bystander.read("/work/file") == b"content"


@needs.root_broker
@pytest.mark.native
@pytest.mark.parametrize("image, browser, verdict, detail", [
    ("base", (), "failed", "no Chromium"),
    ("base", [ECHOING_BROWSER], "failed", "ran no page"),
    ("other", [BROKEN_BROWSER], "noted", "no libnss3"),
], ids=["missing", "runs-no-page", "optional"])
def test_only_the_base_image_must_have_a_browser(api, berth, image, browser, verdict, detail):
    api.import_image(image, tar([*busybox_root(), *browser]))
    report = check(berth, "--image", image)
    assert row(report, "browser")["verdict"] == verdict
    assert detail in row(report, "browser")["detail"]
    assert set(not_held(report)) <= {"browser"}


@pytest.mark.native
def test_without_cgroups_only_the_limits_fail(scratch, start_broker):
    user = users.OrdinaryUser(scratch)
    broker = start_broker({}, user.home, berthd=user.berthd, wrapper=user.logged_in())
    broker.api.import_image("small", tar(busybox_root()))
    assert not_held(broker.api.post("/v1/check", image="small")) == failures(*LIMITS)


@pytest.mark.local
def test_without_isolation_only_work_holds(scratch, broker, berth):
    report = check(berth)
    broken = failures("neighbour-files", "database", "host", "neighbour", "broker", "sockets",
                      "root", "capabilities", *LIMITS)
    if os.geteuid() == 0:
        broken["user"] = "failed"
    verdicts = not_held(report)
    assert broken.items() <= verdicts.items()
    assert not {"work", "restart"} & set(verdicts)
    assert str(broker.home / "berth.db") in row(report, "database")["detail"]
    assert "{}:{}".format(*broker.api.address) in row(report, "broker")["detail"]


@pytest.mark.local
def test_a_private_brokers_socket_is_found_and_named_in_the_table(scratch):
    with Cli(scratch) as berth:
        result = berth.attempt("check", "--provider", "local", "--accept-exposures")
    assert result.returncode == 1
    assert f"the broker's socket is at {berth.home}/berthd.sock\n" in result.stdout.decode()
    assert result.stdout.splitlines()[-1].startswith(b"Not all held with the local provider")


@pytest.mark.native
@pytest.mark.parametrize("option, complaint", [
    ("--image", b"berth image"), ("--provider", b"nonesuch")])
def test_what_cannot_be_checked_is_an_error_and_no_verdict(private_berth, option, complaint):
    result = private_berth.attempt("check", option, "nonesuch")
    assert (result.returncode, result.stdout) == (125, b"")
    assert complaint in result.stderr
    assert private_berth.attempt("daemon", "status").returncode == 1

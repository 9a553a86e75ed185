"""Hosts that give less than root does. berth says what is missing, and never runs unconfined."""

import subprocess

import pytest

from support import host, needs, users
from support.archives import busybox_root, oci_layout
from support.cli import Cli
from support.client import refused

pytestmark = pytest.mark.native

LIMITS = {"cpuCores", "memoryMib", "maxProcesses"}

# The setting belongs to the new user namespace, so the host's is unchanged.
WITHOUT_USER_NAMESPACES = ["unshare", "--user", "--map-root-user", "sh", "-c",
                           'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"', "sh"]


@pytest.fixture
def user(scratch):
    return users.OrdinaryUser(scratch)


@pytest.fixture
def delegated(scratch):
    with users.delegated_cgroups(scratch.name) as folders:
        yield folders


@pytest.fixture
def start_as_user(user, start_broker):
    def start(config=None, **options):
        wrapper = user.logged_in(**options)
        return start_broker(config, user.home, berthd=user.berthd, wrapper=wrapper)

    return start


def host_uid(program):
    [process] = host.running(program)
    return int(host.status(process.pid)["Uid"][0])


def findings(api, verdict):
    report = api.post("/v1/doctor")
    return [each for each in report["findings"] if each["verdict"] == verdict]


@pytest.mark.parametrize("subordinate_ids", [True, False], ids=["subids", "no-subids"])
def test_an_ordinary_user_gets_a_confined_sandbox(start_as_user, subordinate_ids):
    broker = start_as_user(subordinate_ids=subordinate_ids)
    sandbox = broker.api.create()
    sandbox.write("locked/file", b"content")
    assert sandbox.run("id -u; cat locked/file; chmod 0 locked") == "10001\ncontent"
    assert sandbox.run("tty", terminal={}).startswith("/dev/pts/")
    status = host.parse_status(sandbox.run("cat /proc/self/status"))
    assert (int(status["CapEff"][0], 16), status["Seccomp"]) == (0, ["2"])
    assert not sandbox.succeeds(["test", "-e", str(broker.home)])
    assert not sandbox.succeeds("touch /etc/file")
    assert not sandbox.succeeds("cat /proc/1/environ")
    assert sandbox.run("cat /proc/sys/net/ipv4/ip_unprivileged_port_start") == "0"

    process = sandbox.start(["sleep", "300"])
    assert host_uid("sleep") in (users.SUBORDINATE_IDS if subordinate_ids else [users.UID])
    broker.restart()
    assert process.kill()["outcome"]["reason"] == "cancelled"


@pytest.mark.parametrize("subordinate_ids", [True, False], ids=["subids", "no-subids"])
def test_an_ordinary_user_can_import_and_run_an_image(start_as_user, subordinate_ids):
    api = start_as_user(subordinate_ids=subordinate_ids).api
    api.import_image("example", oci_layout(busybox_root(), Env=["WORD=hello"]))
    assert api.create(image="example").run("echo $WORD") == "hello"


def test_subordinate_ids_allow_a_writable_root_and_other_users(start_as_user):
    api = start_as_user(subordinate_ids=True).api
    api.import_image("example", oci_layout(busybox_root()))
    sandbox = api.create(image="example", rootfs="writable")
    assert sandbox.run("id -u; touch /etc/made; chown app /etc/made; rm /bin/cat") == "0"
    assert sandbox.run("touch /srv/own; stat -c %u /etc/made", user="app") == "1234"


def test_without_subordinate_ids_they_are_refused_with_the_reason(start_as_user):
    api = start_as_user().api
    capabilities = api.provider()["capabilities"]
    assert not capabilities["writableRootfs"] and not capabilities["switchUser"]
    with refused("unsupported", mentioning="subuid"):
        api.create(rootfs="writable")
    sandbox = api.create()
    assert any("as the user 10001" in note for note in sandbox.description["notes"])
    with refused("unsupported", mentioning="only one user"):
        sandbox.exec(["true"], user="1234")
    assert any("subuid" in each["fix"] for each in findings(api, "warning"))


def test_without_a_delegated_cgroup_no_limit_is_claimed(start_as_user):
    api = start_as_user().api
    sandbox = api.create(settings={"memoryMib": 64})
    assert sandbox.description["settings"] == {}
    assert any("memoryMib" in note and "native" in note for note in sandbox.description["notes"])
    assert not LIMITS & set(api.provider()["capabilities"]["settings"])
    assert any("cgroup" in each["step"] and each["fix"] for each in findings(api, "warning"))
    assert api.post("/v1/doctor")["ok"]


def test_without_a_delegated_cgroup_require_limits_refuses(start_as_user):
    with refused("unsupported", mentioning="require_limits"):
        start_as_user({"require_limits": True}).api.create()


@pytest.mark.parametrize("subordinate_ids", [True, False], ids=["subids", "no-subids"])
def test_a_delegated_cgroup_enforces_limits(delegated, start_as_user, probe, subordinate_ids):
    api = start_as_user({"require_limits": True}, cgroups=delegated,
                        subordinate_ids=subordinate_ids).api
    sandbox = api.create(settings={"memoryMib": 64})
    assert set(sandbox.description["settings"]) == LIMITS
    sandbox.write("probe", probe, mode="0755")
    assert sandbox.exec(["./probe", "touch", "128"])["reason"] == "out_of_memory"
    sandbox.run(["./probe", "touch", "16"])
    assert {cgroup.parent for cgroup in host.cgroups([sandbox.id])} == set(delegated)
    assert sandbox.exec("find /sys/fs/cgroup -type f -writable")["stdout"] == ""


def test_with_run_as_only_the_launcher_stays_root(user, start_broker):
    broker = start_broker({"run_as": users.NAME}, user.home, berthd=user.berthd,
                          wrapper=user.known())
    status = host.status(broker.process.pid)
    assert status["Uid"] == status["Gid"] == [str(users.UID)] * 4
    assert int(status["CapPrm"][0], 16) == 0 and "0" not in status["Groups"]
    assert host_uid("berth-launcher") == 0

    broker.api.import_image("example", oci_layout(busybox_root()))
    sandbox = broker.api.create(image="example", rootfs="writable")
    assert set(sandbox.description["settings"]) == LIMITS
    sandbox.run("touch /etc/made")
    broker.restart()
    assert sandbox.run("ls /etc/made") == "/etc/made"


def test_where_user_namespaces_are_forbidden_nothing_runs(start_broker, scratch):
    needs.programs("unshare")
    needs.that(subprocess.call(WITHOUT_USER_NAMESPACES + ["true"]) == 0, "no user namespaces here")
    broker = start_broker({"allowed_providers": ["native", "local"]},
                          wrapper=WITHOUT_USER_NAMESPACES)
    described = broker.api.provider()
    assert not described["available"] and "max_user_namespaces" in described["problem"]
    with refused("unavailable", "unsupported", mentioning="max_user_namespaces"):
        broker.api.create()
    [failure, *_] = findings(broker.api, "failed")
    assert "namespace" in failure["detail"] and "max_user_namespaces" in failure["fix"]

    variables = {"SANDBOX_BROKER_URL": broker.url, "SANDBOX_BROKER_TOKEN": broker.token}
    with Cli(scratch, variables) as berth:
        run = berth.attempt("run", "--", "echo", "ran")
        assert (run.returncode, run.stdout) == (125, b"")
        doctor = berth.attempt("doctor")
        assert doctor.returncode != 0 and b"max_user_namespaces" in doctor.stdout
        assert berth("run", "--provider", "local", "--", "echo", "ran") == "ran\n"


def test_the_doctor_tries_each_step_and_leaves_nothing(api):
    report = api.post("/v1/doctor")
    steps = " ".join(each["step"] for each in report["findings"])
    assert report["ok"] and all(word in steps for word in ("namespace", "mount", "cgroup"))

"""What a workload is denied, each beside something like it that is allowed."""

import os
import socket
import subprocess

import pytest

from support import host, needs
from support.client import refused

pytestmark = pytest.mark.native

FILTERED = ("EPERM", "ENOSYS", "EAFNOSUPPORT")
FORBIDDEN_CALLS = ("clone-user clone3 unshare-user setns mount umount open_tree keyctl add_key bpf "
                   "perf_event_open io_uring_setup userfaultfd socket-vsock socket-netfilter "
                   "pair-inet personality-exec").split()
ALLOWED_CALLS = ("clone unshare-files trace-child socket-inet socket-route pair-unix "
                 "personality-linux prlimit-self bind-80").split()


@pytest.fixture(params=["readonly", pytest.param("writable", marks=needs.root_broker)])
def confined(request, api, capabilities, probe):
    """A default sandbox, and one whose commands are root on a writable root."""
    if request.param == "writable":
        needs.capability(capabilities, "writableRootfs")
    sandbox = api.create(rootfs=request.param)
    sandbox.write("probe", probe, mode="0755")
    assert sandbox.run("readlink /proc/self/ns/pid") != os.readlink("/proc/self/ns/pid")
    return sandbox


def test_there_are_no_capabilities_and_none_to_gain(sandbox):
    status = host.parse_status(sandbox.run("cat /proc/self/status"))
    for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"):
        assert int(status[name][0], 16) == 0, name
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])


def test_only_the_sandboxs_own_folders_are_writable(sandbox):
    for folder in ("/workspace", "/work", "/tmp", "/dev/shm"):
        sandbox.run(["touch", f"{folder}/by-command"])
        sandbox.write(f"{folder}/by-call")
    for folder in ("", "/usr", "/etc", "/dev"):
        assert "Read-only file system" in sandbox.exec(["touch", f"{folder}/berth-test"])["stderr"]
        with refused("permission_denied", mentioning="berth-test"):
            sandbox.write(f"{folder}/berth-test")


def test_dangerous_system_calls_are_filtered(confined):
    results = {call: confined.run(["./probe", "try", call])
               for call in FORBIDDEN_CALLS + ALLOWED_CALLS}
    assert [call for call in FORBIDDEN_CALLS if results[call] not in FILTERED] == [], results
    assert [call for call in ALLOWED_CALLS if results[call] != "ok"] == [], results


def test_shared_memory_may_take_a_quarter_of_the_limit(api, capabilities):
    needs.setting(capabilities, "memoryMib")
    pages = api.create(settings={"memoryMib": 64}).run("cat /proc/sys/kernel/shmall")
    assert int(pages) * os.sysconf("SC_PAGESIZE") == 16 << 20


def test_threads_and_process_pools_work_under_the_filter(sandbox):
    script = "import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))"
    assert sandbox.run(["python3", "-c", script]) == "[1, 2]"


def test_the_guest_cannot_be_traced_or_read(confined):
    assert confined.run("./probe try trace-child") == "ok"
    assert confined.run("./probe try trace-init") == "EPERM"
    assert confined.run("./probe try prlimit-init") == "ENOSYS"
    for look in (": < /proc/{}/mem", "cat /proc/{}/environ", "readlink /proc/{}/fd/0",
                 "ls /proc/{}/root/"):
        assert confined.succeeds(look.format("self")), look
        assert not confined.succeeds(look.format("1")), look
        assert not confined.succeeds(look.format("$PPID")), look


def test_the_guest_cannot_be_stopped_or_killed(confined):
    earlier = confined.start(["sleep", "300"])
    confined.run("for name in HUP INT QUIT TERM SEGV STOP KILL; do kill -$name 1; done; true")
    assert earlier.describe()["state"] == "running"
    confined.run(f"kill {earlier.describe()['pid']}")
    assert earlier.wait()["signal"] == "SIGTERM"


def test_the_guests_socket_is_out_of_reach(confined):
    confined.run(["python3", "-c", "import socket; socket.socket(socket.AF_UNIX).bind('/tmp/own')"])
    search = "find / /tmp /work /workspace /dev -xdev -path /usr -prune -o -type s -print"
    assert set(confined.exec(search)["stdout"].split()) == {"/tmp/own"}


def test_sensitive_proc_files_are_masked(confined):
    assert confined.run("head -c 1 /proc/cpuinfo | wc -c") == "1"
    for name in ("kcore", "keys", "timer_list", "sched_debug", "latency_stats"):
        assert confined.run(f"head -c 1 /proc/{name} | wc -c") == "0", name


def test_kernel_settings_are_not_writable(confined):
    assert confined.succeeds("test -w /proc/self/comm")
    found = confined.exec("find /proc/sys /proc/sysrq-trigger /sys -type f -writable")
    assert found["stdout"] == ""


def test_sys_shows_no_hardware_and_no_other_cgroup(api, confined):
    api.create().run(["true"])
    assert confined.succeeds("test -d /sys")
    found = confined.exec("find /sys/firmware /sys/kernel /sys/block /sys/module -mindepth 1; "
                          "find /sys/fs/cgroup -name 'berth-*'")
    assert found["stdout"] == ""


def test_loopback_is_the_only_interface(confined):
    assert confined.run("tail -n +3 /proc/net/dev | cut -d: -f1").split() == ["lo"]
    assert confined.run("tail -n +2 /proc/net/route") == ""


def test_loopback_is_the_sandboxs_own(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as on_host:
        port = on_host.getsockname()[1]
        connect = f": < /dev/tcp/127.0.0.1/{port}"
        subprocess.run(["bash", "-c", connect], check=True)
        assert "refused" in sandbox.exec(connect)["stderr"]
        serve = (f"import socket; server = socket.create_server(('127.0.0.1', {port})); "
                 "print('ready', flush=True); server.accept()")
        sandbox.start(["python3", "-c", serve]).wait_for("ready")
        sandbox.run(connect)


def test_file_calls_stay_inside_the_sandbox(sandbox, scratch):
    scratch.chmod(0o755)
    (scratch / "on-host").write_text("host")
    sandbox.run(f"echo inside > /tmp/own; ln -s /tmp/own good; ln -s {scratch}/on-host bad")
    assert sandbox.read("good") == sandbox.read("../../../tmp/own") == b"inside\n"
    for path in ("bad", f"../../../..{scratch}/on-host", f"/proc/self/root{scratch}/on-host"):
        with refused("file_not_found"):
            sandbox.read(path)


def test_file_calls_cannot_read_the_guest(confined):
    assert b"processor" in confined.read("/proc/cpuinfo")
    with refused("permission_denied", "file_not_found"):
        confined.read("/proc/1/maps")


def test_root_is_refused_on_a_read_only_root(api, sandbox, capabilities):
    # Where no other user is possible, a writable root would not help.
    code, advice = ("forbidden", "writable") if capabilities["switchUser"] else ("unsupported", "")
    for user in ("root", "0", "0:0", "00"):
        with refused(code, mentioning=advice):
            sandbox.exec(["true"], user=user)
        with refused(code):
            sandbox.write("file", user=user)
    with refused("forbidden", code):
        api.create(user="root").run(["true"])
    assert sandbox.run(["id", "-u"], user="sandbox") == "10001"


def test_file_calls_have_the_rights_of_their_user(sandbox, capabilities):
    needs.capability(capabilities, "switchUser")
    assert sandbox.write("/tmp/private", b"content", mode="0600", user="1234")["uid"] == 1234
    assert sandbox.read("/tmp/private", user="1234") == b"content"
    for call in (sandbox.read, sandbox.write, sandbox.delete):
        with refused("permission_denied"):
            call("/tmp/private")


def test_an_unknown_user_is_named(sandbox):
    with refused("invalid_request", mentioning="stranger"):
        sandbox.exec(["true"], user="stranger")

"""`berth run`, `exec` and `shell` behave as Unix tools do."""

import signal
import subprocess

import pytest

from support import data, host, needs
from support.cli import read_until
from support.wait import DEADLINE, until, until_empty

pytestmark = pytest.mark.native

SLEEPER = ("sh", "-c", "echo ready; exec sleep 300")


@pytest.fixture(params=["run", "exec"])
def verb(request, api):
    """The start of a command line that runs something."""
    return ["run"] if request.param == "run" else ["exec", api.create().name]


def test_streams_and_exit_code_pass_through(berth, verb):
    result = berth.attempt(*verb, "--", "sh", "-c", "echo out; echo error >&2; exit 3")
    assert (result.returncode, result.stdout) == (3, b"out\n")
    assert [line for line in result.stderr.splitlines() if b"note:" not in line] == [b"error"]


def test_exit_codes(berth, verb):
    def outcome(*args):
        result = berth.attempt(*verb, *args)
        return result.returncode, result.stderr.decode()

    code, said = outcome("--timeout", "100ms", "--", "sleep", "300")
    assert code == 124 and "time" in said
    code, said = outcome("--", "sh", "-c", "exit 124")
    assert code == 124 and "time" not in said
    code, said = outcome("--", "no-such-program")
    assert code == 127 and "no-such-program" in said
    assert outcome("--", "/etc/passwd")[0] == 126
    assert outcome("--", "sh", "-c", "kill -KILL $$")[0] == 137
    assert outcome("--user", "root", "--", "true")[0] == 125


def test_running_out_of_memory_is_explained(berth, capabilities):
    needs.setting(capabilities, "memoryMib")
    result = berth.attempt("run", "--memory-mib", "32", "--", "python3", "-c", "b'x' * (128 << 20)")
    assert result.returncode == 137
    assert b"memory" in result.stderr and b"32" in result.stderr


def test_input_is_forwarded_only_with_i(berth, verb):
    assert berth(*verb, "--", "cat", input=b"text") == ""
    assert berth(*verb, "-i", "--", "cat", input=b"text") == "text"


def test_a_large_pipe_passes_through_unchanged_in_flat_memory(broker, berth, large_size):
    source = f"seq inf | head -c {large_size}"
    with broker.flat_memory():
        result = berth.shell(f"{source} | berth run -i -- cat | cmp - <({source})")
    assert result.returncode == 0, result


def test_awkward_arguments_and_all_bytes_pass_through(berth):
    arguments = [b"--help", b"", *data.AWKWARD_NAMES.values()]
    printed = berth.attempt("run", "--", "printf", r"%s\0", *arguments).stdout
    assert printed.split(b"\0")[:-1] == arguments
    assert berth.attempt("run", "-i", "--", "cat", input=data.ALL_BYTES).stdout == data.ALL_BYTES


def test_it_ends_with_the_command_though_input_goes_on(berth, verb):
    assert berth.spawn(*verb, "-i", "--", "true").wait(DEADLINE) == 0
    with open("/dev/zero") as endless:
        assert berth.spawn(*verb, "-i", "--", "head", "-c1", stdin=endless).wait(DEADLINE) == 0


def test_it_dies_quietly_of_sigpipe_and_ends_the_command(berth, verb):
    process = berth.spawn(*verb, "--", "yes")
    read_until(process.stdout, b"y\n")
    process.stdout.close()
    assert process.wait(DEADLINE) == -signal.SIGPIPE
    assert all(b"note:" in line for line in process.stderr)
    until_empty(lambda: host.running("yes"), "still running")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=str)
def test_a_signal_ends_the_command_and_then_berth(berth, verb, number):
    process = berth.spawn(*verb, "--", *SLEEPER)
    read_until(process.stdout, b"ready\n")
    process.send_signal(number)
    assert process.wait(DEADLINE) == -number
    assert host.running("sleep") == []


def test_a_command_may_handle_ctrl_c(berth):
    script = "trap 'echo caught; exit 7' INT; echo ready; while :; do sleep .02; done"
    terminal = berth.on_terminal("run", "--", "sh", "-c", script)
    terminal.wait_for(b"ready")
    terminal.type(b"\x03")
    terminal.wait_for(b"caught")
    assert terminal.process.wait(DEADLINE) == 7


def test_repeated_ctrl_c_kills_a_command_that_ignores_it(berth, verb):
    process = berth.spawn(*verb, "--", "sh", "-c", "trap '' INT; echo ready; exec sleep 300")
    read_until(process.stdout, b"ready\n")
    until(lambda: process.send_signal(signal.SIGINT) or process.poll(), "berth ends")
    until_empty(lambda: host.running("sleep"), "still running")


def test_ctrl_c_works_while_input_is_backed_up(berth):
    with open("/dev/zero") as endless:
        process = berth.spawn("run", "-i", "--", "sh", "-c",
                              "head -c 20M > /dev/null; echo ready; exec sleep 300", stdin=endless)
    read_until(process.stdout, b"ready\n")
    process.send_signal(signal.SIGINT)
    assert process.wait(DEADLINE) == -signal.SIGINT


def test_run_leaves_no_sandbox_however_it_ends(broker, api, berth):
    berth("run", "--", "sh", "-c", "sleep 300 &")
    assert (api.names(), host.running("sleep")) == ([], [])
    process = berth.spawn("run", "--", *SLEEPER)
    read_until(process.stdout, b"ready\n")
    process.kill()
    until_empty(broker.leftovers, "left behind")
    assert api.names() == []


def test_a_lost_machine_is_berths_own_failure(berth, sandbox):
    process = berth.spawn("exec", sandbox.name, "--", *SLEEPER, stdin=subprocess.DEVNULL)
    read_until(process.stdout, b"ready\n")
    host.guest(sandbox).kill()
    assert process.wait(DEADLINE) == 125
    assert b"lost" in process.stderr.read()


def test_environment_folder_and_user_options(berth, verb, capabilities):
    assert berth(*verb, "--env", "A=x=y", "--env", "B", "--workdir", "/tmp", "--",
                 "sh", "-c", "echo $A $B $C $PWD", env={"B": "own", "C": "own"}) == "x=y own /tmp\n"
    if capabilities["switchUser"]:
        assert berth(*verb, "--user", "1234", "--", "id", "-u") == "1234\n"


def test_a_shell_follows_the_terminal_and_restores_it(berth, sandbox):
    terminal = berth.on_terminal("shell", sandbox.name)
    terminal.type(b"stty size\n")
    terminal.wait_for(b"30 100")
    assert terminal.modes() != terminal.original_modes
    terminal.resize(40, 120)
    terminal.type(b"until stty size | grep 120; do sleep .02; done; sleep 300\r")
    until(lambda: ["sleep", "300"] in [each.argv for each in host.running("sleep")], "it resizes")
    terminal.type(b"\x03")
    until_empty(lambda: host.running("sleep"), "still running")
    terminal.type(b"exit 5\r")
    assert terminal.process.wait(DEADLINE) == 5
    assert terminal.modes() == terminal.original_modes


def test_the_terminal_is_restored_when_berth_is_terminated(berth):
    terminal = berth.on_terminal("run", "-it", "--", *SLEEPER)
    terminal.wait_for(b"ready")
    terminal.process.terminate()
    terminal.process.wait(DEADLINE)
    assert terminal.modes() == terminal.original_modes


def test_a_shell_reads_piped_input_as_a_script(berth, sandbox):
    result = berth.attempt("shell", sandbox.name, input=b"echo $((6 * 7))\nexit 3\n")
    assert (result.returncode, result.stdout) == (3, b"42\n")

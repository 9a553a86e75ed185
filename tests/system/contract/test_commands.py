"""Awaited commands: what goes in, what comes out, and how they end."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import data
from support.client import Problem, refused
from support.sandbox import as_bytes, ending, exact


def test_output_streams_and_exit_code_come_back_separately(sandbox):
    result = sandbox.exec("echo out; echo error >&2; exit 3")
    assert (result["stdout"], result["stderr"]) == ("out\n", "error\n")
    assert (result["stdoutBytes"], result["stderrBytes"]) == (4, 6)
    assert not result["stdoutTruncated"] and not result["stderrTruncated"]
    assert ending(result) == ("exited", 3)


def test_arguments_pass_through_no_shell(sandbox):
    arguments = [b"", b"$HOME", *data.AWKWARD_NAMES.values()]
    result = sandbox.exec(["printf", r"%s\0", *map(as_bytes, arguments)])
    assert exact(result, "stdout").split(b"\0")[:-1] == arguments


def test_a_script_runs_in_bash(sandbox):
    assert sandbox.run("words=(a b c); [[ -n $BASH ]] && echo ${words[1]}") == "b"


def test_standard_streams_can_be_opened_by_name(sandbox):
    result = sandbox.exec("cat /dev/stdin > /dev/stdout; echo b > /dev/stderr", stdin="a\n")
    assert (result["stdout"], result["stderr"]) == ("a\n", "b\n")


def test_a_command_overrides_the_sandbox_environment_for_itself_only(api):
    sandbox = api.create(env={"A": "sandbox", "B": "sandbox"})
    assert sandbox.run("echo $A $B $C", env={"B": "own", "C": "x=y"}) == "sandbox own x=y"
    assert sandbox.run("echo $A $B $C") == "sandbox sandbox"


def test_environment_values_are_bytes(api):
    value = data.ALL_BYTES[1:]
    sandbox = api.create(env={"A": as_bytes(value)})
    result = sandbox.exec(["printenv", "-0", "A", "B"], env={"B": as_bytes(value)})
    assert exact(result, "stdout") == (value + b"\0") * 2


def test_nothing_comes_from_the_brokers_environment(start_broker):
    broker = start_broker(env={"BROKER_ONLY": "hidden-value", "LANG": "hidden-value"})
    environment = broker.api.create(env={"GIVEN": "yes"}).run(["env"])
    assert "GIVEN=yes" in environment
    assert "hidden-value" not in environment and broker.token not in environment


def test_a_command_inherits_only_its_three_descriptors(start_broker, scratch):
    with open(scratch / "held", "w") as held:
        sandbox = start_broker(pass_fds=[held.fileno()]).api.create()
    sandbox.start("sleep 300", openStdin=True)
    assert sandbox.run("ls /proc/$$/fd; true").split() == ["0", "1", "2"]


def test_a_command_starts_with_no_signal_blocked_or_ignored(start_broker):
    sandbox = start_broker(wrapper=["env", "--ignore-signal=HUP,QUIT"]).api.create()
    masks = sandbox.run(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]).split()[1::2]
    assert [int(mask, 16) for mask in masks] == [0, 0]


def test_programs_are_found_on_the_commands_own_path(sandbox):
    sandbox.write("tools/greet", b"#!/bin/sh\necho hello\n", mode="0755")
    assert sandbox.exec(["greet"])["exitCode"] == 127
    assert sandbox.run(["greet"], env={"PATH": sandbox.run("pwd") + "/tools"}) == "hello"


@pytest.mark.parametrize("cwd", ["/workspace/sub", "sub"])
def test_a_command_runs_in_its_cwd(sandbox, cwd):
    sandbox.write("/workspace/sub/file", b"found")
    assert sandbox.run(["cat", "file"], cwd=cwd) == "found"


def test_the_sandboxs_working_directory_applies_to_commands_and_files(api):
    sandbox = api.create(workingDirectory="/work")
    sandbox.write("file", b"found")
    assert sandbox.read("/work/file") == b"found"
    assert sandbox.run("cat file $HOME/file") == "foundfound"


def test_a_missing_cwd_is_named_and_nothing_runs(sandbox):
    with refused("file_not_found", "invalid_request", mentioning="nowhere") as problem:
        sandbox.exec("touch $HOME/ran", cwd="/workspace/nowhere")
    assert problem["started"] is False
    assert "ran" not in sandbox.names("/work")


def test_another_user_is_honoured_or_refused_as_declared(sandbox, capabilities):
    if capabilities["switchUser"]:
        assert sandbox.run("echo $(id -u):$(id -g)", user="1234:4321", cwd="/") == "1234:4321"
    else:
        with refused("unsupported", "forbidden"):
            sandbox.exec(["true"], user="1234")


def test_input_is_at_its_end_unless_given(sandbox):
    assert sandbox.run(["cat"]) == ""


def test_input_larger_than_a_pipe_is_delivered_while_output_is_read(sandbox):
    content = data.ALL_BYTES * 16384
    result = sandbox.exec(["cat"], stdin=as_bytes(content), maxOutputBytes=len(content))
    assert exact(result, "stdout") == content


def test_a_command_may_ignore_its_input(sandbox):
    assert sandbox.run("echo done", stdin="x" * 4 * data.MIB) == "done"


def test_a_character_split_across_writes_is_one_character(sandbox):
    result = sandbox.exec(r"printf '\342\202'; sleep .2; printf '\254'")
    assert result["stdout"] == "€"
    assert "stdoutBase64" not in result


def test_every_byte_value_is_available_exactly(sandbox):
    sandbox.write("bytes", data.ALL_BYTES)
    result = sandbox.exec("cat bytes; cat bytes >&2")
    assert exact(result, "stdout") == exact(result, "stderr") == data.ALL_BYTES
    assert result["stdout"].startswith(data.ALL_BYTES[:128].decode() + "\ufffd")


def test_huge_output_gives_head_tail_and_true_count_in_flat_memory(broker, sandbox, full):
    last = 50_000_000 if full else 5_000_000
    with broker.flat_memory():
        result = sandbox.exec(["seq", "1", str(last)])
    half = data.MIB // 2
    head, tail = data.sequence(100_000)[:half], data.sequence(last, last - 100_000)[-half:]
    assert exact(result, "stdout") == head + tail
    assert result["stdoutTruncated"] and not result["stderrTruncated"]
    assert result["stdoutBytes"] == data.sequence_size(last)


@pytest.mark.parametrize("written, kept", [("12345678", "12345678"), ("123456789", "12346789")])
def test_truncation_starts_one_byte_past_the_limit(sandbox, written, kept):
    result = sandbox.exec(f"printf {written} >&2", maxOutputBytes=8)
    assert (result["stderr"], result["stderrTruncated"]) == (kept, kept != written)


def test_exit_codes_timeouts_and_kills_can_be_told_apart(sandbox):
    assert ending(sandbox.exec("exit 124")) == ("exited", 124)
    assert ending(sandbox.exec("exit 137")) == ("exited", 137)
    assert ending(sandbox.exec("sleep 300", timeoutMs=100)) == ("timed_out", 124)
    killed = sandbox.exec("kill -KILL $$")
    assert (*ending(killed), killed["signal"]) == ("signalled", 137, "SIGKILL")


def test_a_mebibyte_of_arguments_runs(sandbox):
    assert sandbox.run(["sh", "-c", "echo $#", "sh", *["x" * 1023] * 1024]) == "1024"


def test_a_script_of_a_mebibyte_runs(sandbox):
    assert sandbox.run(f"text={'x' * data.MIB}; echo ${{#text}}") == str(data.MIB)


def test_more_arguments_than_the_kernel_takes_fail_cleanly(sandbox):
    try:
        assert sandbox.exec(["true", *["x" * 100_000] * 100])["exitCode"] == 126
    except Problem as problem:
        assert problem.document["code"] == "too_large"
    assert sandbox.run("echo alive") == "alive"


def test_what_cannot_be_executed_gives_126(sandbox):
    sandbox.write("folder/script", b"#!/bin/sh\necho ran\n")
    for program in ("./folder/script", "./folder"):
        result = sandbox.exec([program])
        assert ending(result) == ("exited", 126)
        assert program in result["stderr"]
    sandbox.chmod("folder/script", "0755")
    assert sandbox.run(["./folder/script"]) == "ran"


@pytest.mark.parametrize("command", [["no-such-program"], ["./no-such-program"], "no-such-program"])
def test_a_missing_program_gives_127_and_its_name(sandbox, command):
    result = sandbox.exec(command)
    assert ending(result) == ("exited", 127)
    assert "no-such-program" in result["stderr"]


def test_commands_run_side_by_side_and_keep_their_own_output(sandbox):
    count = 12

    def meet_the_others(number):
        return sandbox.run(f"touch {number}; until set -- *; [ $# = {count} ]; do sleep .05; done; "
                           f"echo {number}")

    with ThreadPoolExecutor(count) as pool:
        assert list(pool.map(meet_the_others, range(count))) == [str(n) for n in range(count)]


def test_output_written_just_before_the_end_is_never_lost(sandbox, full):
    for _ in range(1000 if full else 40):
        assert sandbox.exec(["head", "-c", "70000", "/dev/zero"])["stdoutBytes"] == 70000


def test_a_program_is_missing_even_if_part_of_the_path_cannot_be_searched(sandbox):
    path = sandbox.run("mkdir -m 0 closed; echo $PWD/closed:$PATH")
    assert ending(sandbox.exec(["no-such-program"], env={"PATH": path})) == ("exited", 127)


def test_truncated_output_says_where_the_cut_is(sandbox):
    result = sandbox.exec("printf abcdefghij", maxOutputBytes=6)
    assert (result["stdout"], result["stdoutHeadBytes"]) == ("abchij", 3)


def test_exec_refuses_an_idempotency_key_that_it_could_not_honour(api, sandbox):
    with refused("invalid_request", mentioning="/processes"):
        api.request("POST", f"{sandbox.url}/exec", body={"command": "touch ran"},
                    headers={"Idempotency-Key": "once"})
    assert sandbox.names() == []


def test_a_command_inherits_nothing_from_the_one_before(sandbox):
    state = "echo ${ONCE:-}; pwd; umask; ulimit -n; ls /proc/self/fd; cat"
    before = sandbox.run(state)
    sandbox.run("umask 77; ulimit -n 50; exec 7</dev/null", env={"ONCE": "1"}, cwd="/tmp",
                stdin="unread")
    sandbox.start("exit 3", terminal={}).wait()
    assert sandbox.run(state) == before

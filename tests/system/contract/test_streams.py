"""Commands over a WebSocket, and flow control."""

import contextlib
import hashlib

from support import data
from support.sandbox import ending
from support.wait import until

INPUT_WINDOW = 4 * data.MIB


def test_a_stream_carries_input_output_and_the_outcome(sandbox):
    with sandbox.stream("cat; echo error >&2; exit 3", openStdin=True) as stream:
        assert stream.expect("started")["id"] == sandbox.processes()[0]["id"]
        stream.send(data.ALL_BYTES)
        stream.wait_for(data.ALL_BYTES)
        assert stream.expect("ack") == {"bytes": 256}
        stream.send({"type": "eof"})
        assert ending(stream.expect("exit")) == ("exited", 3)
        assert stream.stderr == b"error\n"
        assert not stream.receive()


def test_a_slow_client_slows_the_command_and_loses_nothing(broker, sandbox):
    last = 8_000_000
    with broker.flat_memory(), sandbox.stream(f"seq {last}; sha256sum <(seq {last}) >&2") as stream:
        wait_until_blocked(sandbox, "seq")
        assert sandbox.processes()[0]["state"] == "running"
        stream.expect("exit")
    assert hashlib.sha256(stream.stdout).hexdigest() == stream.stderr.split()[0].decode()


def test_a_signal_gets_past_input_that_the_command_does_not_read(sandbox):
    with sandbox.stream(["sleep", "300"], openStdin=True) as stream:
        stream.expect("started")
        for block in data.blocks(INPUT_WINDOW - data.MIB):
            stream.send(block)
        stream.send({"type": "signal", "signal": "SIGINT"})
        assert ending(stream.expect("exit")) == ("signalled", 130)


def test_a_client_that_goes_away_kills_the_command(sandbox):
    with sandbox.stream("setsid sleep 300 & echo $!; wait") as stream:
        pid = stream.wait_for(b"\n")
        assert sandbox.has_process(pid)
    until(lambda: not sandbox.has_process(pid), "the command's tree is gone")


def test_a_client_that_goes_away_is_noticed_behind_input_that_nobody_reads(sandbox):
    with sandbox.stream("echo $$; exec sleep 300", openStdin=True) as stream:
        pid = stream.wait_for(b"\n")
        stream.send(bytes(4 * INPUT_WINDOW - 1))
    until(lambda: not sandbox.has_process(pid), "the command is gone")


def test_a_timeout_ends_a_command_whose_client_is_not_reading(sandbox):
    with sandbox.stream(["yes"], timeoutMs=500) as stream:
        stream.expect("started")
        until(lambda: not sandbox.states_of("yes"), "the command is ended")
        assert ending(stream.expect("exit")) == ("timed_out", 124)


def test_stalled_streams_stall_no_other(broker, api, sandbox):
    sandbox.run("truncate -s 1G big")
    files = f"{sandbox.url}/files"
    with broker.flat_memory(), contextlib.ExitStack() as stalled:
        stalled.enter_context(sandbox.stream(["yes"]))
        stalled.enter_context(api.sent("GET", files, {"path": "big"}))
        stalled.enter_context(api.sent("GET", f"{files}/archive", {"path": "."}))
        stalled.enter_context(
            api.sent("PUT", files, {"path": "/work/half"}, b"half", {"Content-Length": "8"}))
        deaf = stalled.enter_context(sandbox.stream(["sleep", "300"], openStdin=True))
        for block in data.blocks(INPUT_WINDOW - data.MIB):
            deaf.send(block)
        wait_until_blocked(sandbox, "yes")

        content = b"".join(data.blocks(8 * data.MIB))
        sandbox.write("/work/other", content)
        assert sandbox.read("/work/other") == content
        assert sandbox.exec("cat $HOME/other")["stdoutBytes"] == len(content)


def test_run_removes_its_sandbox_before_it_closes(api):
    with api.websocket("/v1/run") as stream:
        stream.send({"sandbox": {"env": {"WORD": "hello"}},
                     "command": {"command": "echo $WORD; cat", "openStdin": True}})
        created = stream.expect("sandbox")["sandbox"]
        api.sandbox_ids.add(created["id"])
        stream.wait_for(b"hello\n")
        assert api.get("/v1/status")["running"] == 1
        stream.send({"type": "eof"})
        assert ending(stream.expect("exit")) == ("exited", 0)
        stream.wait_until_closed()
        assert api.names() == []


def test_run_removes_its_sandbox_when_the_client_goes_away(broker, api):
    with api.websocket("/v1/run") as stream:
        stream.send({"sandbox": {}, "command": {"command": "echo ready; sleep 300"}})
        api.sandbox_ids.add(stream.expect("sandbox")["sandbox"]["id"])
        stream.wait_for(b"ready")
    until(lambda: not broker.leftovers(), "nothing of the sandbox is left")
    assert api.names() == []


def wait_until_blocked(sandbox, program):
    """Until a program that does nothing but write is asleep on many looks in a row."""
    def asleep():
        return sandbox.states_of(program) == ["S"]

    until(lambda: all(asleep() for _ in range(30)), f"{program} is held up")

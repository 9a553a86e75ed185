"""Terminals behave as real ones do."""

import pytest

from support.client import refused
from support.sandbox import ending
from support.wait import until

CTRL_C, CTRL_D, CTRL_Z = b"\x03", b"\x04", b"\x1a"
PROMPT = b"prompt> "


@pytest.fixture
def shell(sandbox):
    with sandbox.stream(["bash", "--norc"], env={"PS1": PROMPT.decode()}, terminal={}) as stream:
        stream.wait_for(PROMPT)
        yield stream


def enter(shell, keys):
    shell.send(keys)
    return shell.wait_for(PROMPT)


def wait_for_sleep(sandbox, state):
    until(lambda: sandbox.states_of("sleep") == [state], f"sleep is {state}")


def test_a_command_has_a_terminal_only_on_request(sandbox):
    check = "test -t 0 && test -t 1 && test -t 2 && tty && : < /dev/tty"
    assert sandbox.succeeds(check, terminal={})
    assert not sandbox.succeeds("test -t 0 || test -t 1 || test -t 2 || : < /dev/tty")


def test_a_terminal_has_the_requested_size_and_a_type(sandbox):
    assert sandbox.run("stty size", terminal={}) == "24 80\r"
    assert sandbox.run("stty size", terminal={"rows": 50, "cols": 132}) == "50 132\r"
    assert sandbox.run(["printenv", "TERM"], terminal={}).strip()


def test_a_terminal_without_a_command_starts_a_shell(sandbox):
    with sandbox.stream(None, terminal={}) as stream:
        stream.send(b"exit $((6 * 7))\n")
        assert ending(stream.expect("exit")) == ("exited", 42)


def test_resizing_changes_what_stty_reports(shell):
    shell.send({"type": "resize", "rows": 40, "cols": 120})
    shell.send(b"stty size\n")
    shell.wait_for(b"40 120\r\n")


def test_resizing_a_background_terminal_signals_its_program(sandbox):
    process = sandbox.start("trap 'stty size' WINCH; echo ready; while :; do sleep .02; done",
                            terminal={})
    process.wait_for("ready")
    process.resize(33, 99)
    process.wait_for("33 99")


def test_a_command_without_a_terminal_cannot_be_resized(sandbox):
    with refused("invalid_request", "conflict", mentioning="terminal"):
        sandbox.start("sleep 300").resize(33, 99)


def test_ctrl_c_interrupts_the_job_and_not_the_shell(sandbox, shell):
    shell.send(b"sleep 300\n")
    wait_for_sleep(sandbox, "S")
    enter(shell, CTRL_C)
    assert b"status 130" in enter(shell, b"echo status $?\n")


def test_ctrl_z_stops_the_job_and_fg_resumes_it(sandbox, shell):
    shell.send(b"sleep 300\n")
    wait_for_sleep(sandbox, "S")
    assert b"Stopped" in enter(shell, CTRL_Z)
    wait_for_sleep(sandbox, "T")
    shell.send(b"fg\n")
    wait_for_sleep(sandbox, "S")
    enter(shell, CTRL_C)
    assert sandbox.states_of("sleep") == []


def test_ctrl_d_ends_the_shell(shell):
    shell.send(CTRL_D)
    assert ending(shell.expect("exit")) == ("exited", 0)


def test_erasing_takes_back_a_whole_character(sandbox):
    process = sandbox.start("head -n 1 > line", terminal={})
    process.send("a€\x7fb\n".encode())
    process.wait()
    assert sandbox.read("line") == b"ab\n"


def test_all_of_a_terminals_output_arrives_before_the_outcome(sandbox):
    assert sandbox.run("seq 20000", terminal={}).split() == [str(n) for n in range(1, 20001)]


def test_a_terminal_does_not_hang_up_on_a_command_that_closes_it(sandbox):
    result = sandbox.exec("exec >log 2>&1 </dev/null; sleep .2; exit 5", terminal={})
    assert ending(result) == ("exited", 5)

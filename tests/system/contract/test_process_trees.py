"""What a command starts: it may outlive the command, and it can always be ended."""

import pytest

from support import host
from support.sandbox import ending
from support.wait import shell_until_exists, until

# Each leaves a process that has written its id to the file `pid`.
CHILD = "sh -c 'trap \"\" TERM HUP; echo $$ > pid.new; mv pid.new pid; exec sleep 300'"
ESCAPES = {
    "child": f"{CHILD} &",
    "new-session": f"setsid {CHILD} &",
    "daemon": f"(setsid env -i {CHILD} <&- >&- 2>&- &);",
}
escapes = pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)


def escaped_pid(sandbox):
    sandbox.wait_for_file("pid")
    pid = int(sandbox.read("pid"))
    assert sandbox.has_process(pid)
    return pid


def test_a_command_returns_when_its_main_process_ends_and_its_child_lives_on(sandbox):
    result = sandbox.exec("sleep 300 & echo $! > pid; echo ok")
    assert (result["stdout"], *ending(result)) == ("ok\n", "exited", 0)
    assert sandbox.has_process(sandbox.read("pid"))
    assert sandbox.process(result["id"]).describe()["state"] == "lingering"


def test_a_lingering_childs_output_is_still_drained(sandbox):
    sandbox.run(f"({shell_until_exists('go')}; seq 3000000 && seq 100000 >&2 && touch drained) &")
    sandbox.write("go")
    sandbox.wait_for_file("drained")


def test_a_child_that_prints_for_ever_does_not_hold_the_result_back(sandbox):
    result = sandbox.exec("yes >&2 & echo ok")
    assert result["stdout"] == "ok\n"
    assert sandbox.process(result["id"]).kill()["state"] == "ended"


def test_a_command_that_closes_its_output_is_still_awaited(sandbox):
    assert ending(sandbox.exec("exec >&- 2>&-; sleep .1; exit 5")) == ("exited", 5)


def test_a_timeout_kills_the_whole_tree_and_returns_partial_output(sandbox):
    result = sandbox.exec(
        "setsid sh -c 'sleep 30; touch late' & trap '' TERM; echo $!; sleep 300", timeoutMs=1000)
    assert (*ending(result), result["signal"]) == ("timed_out", 124, "SIGKILL")
    assert not sandbox.has_process(result["stdout"])
    assert sandbox.states_of("sleep") == []
    assert sandbox.names() == []


def test_a_timeout_sends_term_first(sandbox):
    result = sandbox.exec("trap 'echo tidied; exit 0' TERM; sleep 300 & wait", timeoutMs=700)
    assert (result["stdout"], *ending(result)) == ("tidied\n", "timed_out", 124)


@escapes
def test_killing_a_command_ends_all_it_started_and_nothing_else(sandbox, escape):
    bystander = sandbox.start("sleep 300")
    process = sandbox.start(f"{escape} sleep 300")
    pid = escaped_pid(sandbox)
    killed = process.kill()
    assert (killed["state"], killed["outcome"]["reason"]) == ("ended", "cancelled")
    assert not sandbox.has_process(pid)
    assert bystander.describe()["state"] == "running"


def test_killing_a_lingering_command_keeps_its_outcome(sandbox):
    process = sandbox.start("sleep 300 & echo $! > pid; exit 4")
    process.wait()
    pid = escaped_pid(sandbox)
    assert ending(process.kill()["outcome"]) == ("exited", 4)
    assert not sandbox.has_process(pid)


def test_a_stopped_command_can_be_killed(sandbox):
    process = sandbox.start(["sleep", "300"])
    process.signal("SIGSTOP")
    assert process.kill()["state"] == "ended"


def test_a_client_that_goes_away_takes_its_awaited_command_along(api, sandbox):
    request = {"command": f"{ESCAPES['daemon']} sleep 300"}
    with api.sent("POST", f"{sandbox.url}/exec", body=request):
        pid = escaped_pid(sandbox)
    until(lambda: not sandbox.has_process(pid), "the command's tree is gone")


@escapes
def test_removing_a_sandbox_ends_its_processes_before_it_returns(sandbox, escape):
    sandbox.run(f"{escape} true")
    until(lambda: sandbox.states_of("sleep"), "the child runs")
    sandbox.remove()
    assert host.running("sleep") + host.guests() == []


def test_orphans_are_reaped(sandbox):
    pids = sandbox.start("for n in $(seq 20); do (true & echo $!); done; echo made; sleep 300")
    pids.wait_for("made")
    check = f"for pid in {' '.join(pids.text().split()[:-1])}; do kill -0 $pid && exit; done; false"
    until(lambda: not sandbox.succeeds(check), "no orphan is left as a zombie")


def test_a_command_that_signals_its_own_group_harms_no_other(sandbox):
    bystander = sandbox.start("sleep 300")
    assert ending(sandbox.exec("kill -KILL 0")) == ("signalled", 137)
    assert bystander.describe()["state"] == "running"


def test_finished_commands_leave_no_process_or_descriptor_in_the_guest(broker, sandbox):
    def use_everything():
        sandbox.run(["true"])
        sandbox.run(["true"], terminal={})
        sandbox.exec(["no-such-program"])
        sandbox.start(["true"]).wait()
        sandbox.write("file", b"content")
        sandbox.read("file")

    def held():
        pids = host.guest(sandbox).pid, broker.process.pid
        return len(host.descendants()) + sum(len(host.descriptors(pid)) for pid in pids)

    use_everything()
    before = held()
    for _ in range(10):
        use_everything()
    until(lambda: held() <= before, "what the commands held is released")


def test_a_tree_is_still_killed_after_it_has_killed_its_supervisor(sandbox):
    process = sandbox.start(f"{ESCAPES['child']} {shell_until_exists('go')}; "
                            "kill -KILL $PPID; touch tried; sleep 300")
    pid = escaped_pid(sandbox)
    sandbox.write("go")
    sandbox.wait_for_file("tried")
    assert process.kill()["state"] == "ended"
    assert not sandbox.has_process(pid)

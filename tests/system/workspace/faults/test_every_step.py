"""A fault at each of berthd's storage calls in turn, from its first start on an empty disk."""

import dataclasses
import http.client
import itertools
import re
import signal

import pytest

from support.client import Problem
from workspace.faults import files
from workspace.faults.checks import assert_between, assert_takes_commits
from workspace.faults.computer import Ended
from workspace.faults.scenario import ACTIONS, SECOND, THIRD, Action, MemoryNotSaved, State

pytestmark = pytest.mark.native

FAULTS = "power-cut", "kill", "EIO", "ENOSPC"
SHORT_FORM_STEPS = 6
EMPTY, FINAL = ACTIONS[0].before, ACTIONS[-1].after
# The CLI's failures are assertions.
FAILURES = Problem, MemoryNotSaved, Ended, OSError, http.client.HTTPException, AssertionError


def rehearse(computer, **settings):
    """Runs the scenario with no fault. Returns the calls of each action."""
    computer.start(computer.arm(**settings))
    calls = {"start": computer.calls()}
    for action in ACTIONS:
        so_far = len(computer.calls())
        action.perform(computer)
        calls[action.name] = computer.calls()[so_far:]
    return calls


def steps_to_try(computer, fault, full):
    rehearse(computer)
    calls = computer.calls()
    if full:
        return range(1, len(calls) + 1)
    # Most calls are one more page of a transaction. Each fault gets another share of the rest.
    distinct = [next(run)[0] for _, run in itertools.groupby(enumerate(calls, 1), lambda c: c[1])]
    stride = len(distinct) / SHORT_FORM_STEPS
    offset = FAULTS.index(fault) / len(FAULTS)
    return [distinct[int((number + offset) * stride)] for number in range(SHORT_FORM_STEPS)]


@dataclasses.dataclass
class Interruption:
    action: Action
    error: Exception | None  # None if the action was acknowledged all the same.
    remaining: list

    def states(self):
        """The least and the most that may have been done."""
        before, after = self.action.before, self.action.after
        if self.error is None:
            return after, after
        if isinstance(self.error, MemoryNotSaved):
            saved = {**before.workspaces, "app": after.workspaces["app"]}
            return dataclasses.replace(before, workspaces=saved), after
        return before, after


def run_until_fault(computer, fault, step):
    computer.wipe()
    settings = computer.arm(fault, step)
    actions = [Action("start", lambda _: computer.start(settings), EMPTY, EMPTY), *ACTIONS]
    for index, action in enumerate(actions):
        error = None
        try:
            action.perform(computer)
        except FAILURES as failure:
            if len(computer.calls()) < step:
                raise
            error = failure
        if len(computer.calls()) >= step:
            print(f"{fault} at step {step}, {computer.calls()[step - 1]}, in {action.name}:",
                  repr(error))
            return Interruption(action, error, actions[index + 1:])
    raise AssertionError(f"the scenario ended before step {step}")


def reboot_and_check(computer, before, after):
    computer.cut_power()
    computer.start()
    assert_takes_commits(computer, assert_between(computer, before, after))


def carry_on(computer, interruption):
    """Repeats what failed, as a client would, and does the rest."""
    action = interruption.action
    if isinstance(interruption.error, Ended):
        computer.start()
    elif interruption.error:
        found = assert_between(computer, *interruption.states())
        if found != action.after or action.before == action.after:
            action.perform(computer)
    for action in interruption.remaining:
        action.perform(computer)


def power_cut_at(computer, step):
    interruption = run_until_fault(computer, "power-cut", step)
    assert computer.wait_for_end() == -signal.SIGKILL
    reboot_and_check(computer, *interruption.states())


def kill_at(computer, step):
    """The next broker finds unsynced writes still in the cache, and must not rely on them."""
    interruption = run_until_fault(computer, "kill", step)
    assert computer.wait_for_end() == -signal.SIGKILL
    if not isinstance(interruption.error, Ended):
        computer.start()
    carry_on(computer, interruption)
    reboot_and_check(computer, FINAL, FINAL)


def io_error_at(computer, step):
    """The power fails straight after, before a later sync can cover for the failed call."""
    interruption = run_until_fault(computer, "EIO", step)
    assert_names_cause(computer, interruption.error, "input/output error|disk i/o error")
    reboot_and_check(computer, *interruption.states())


def no_space_at(computer, step):
    interruption = run_until_fault(computer, "ENOSPC", step)
    # SQLite says that the disk is full only when it is a write that fails.
    assert_names_cause(computer, interruption.error, "no space|disk is full|disk i/o error")
    carry_on(computer, interruption)
    reboot_and_check(computer, FINAL, FINAL)


def assert_names_cause(computer, error, pattern):
    assert error is None or re.search(pattern, str(error), re.IGNORECASE), error
    if isinstance(error, Ended):
        assert computer.wait_for_end() > 0


TRIALS = dict(zip(FAULTS, (power_cut_at, kill_at, io_error_at, no_space_at)))


@pytest.mark.parametrize("fault", FAULTS)
def test_no_acknowledged_version_is_lost_to_a_fault_at_any_step(computer, fault, full):
    for step in steps_to_try(computer, fault, full):
        TRIALS[fault](computer, step)


def test_the_shim_sees_packs_and_rows_written_and_gc_rewrite_a_pack(computer):
    def kinds(calls):
        return {re.sub(r"/.*", "", call) for call in calls}

    calls = rehearse(computer)
    storing = {"write store", "fsync store", "rename store"}
    recording = {"pwrite berth.db-wal", "fdatasync berth.db-wal"}
    assert kinds(calls["import"]) >= storing | recording
    assert sum(call.startswith("rename") for call in calls["import"]) > 1
    assert kinds(calls["gc"]) >= storing
    assert any(re.fullmatch(r"unlink store/.*\.pack", call) for call in calls["gc"])
    reboot_and_check(computer, FINAL, FINAL)


@pytest.mark.parametrize("unsynced, loss", [("berth.db", "is lost"), ("store", "damaged")])
def test_the_check_notices_a_loss_if_syncs_do_nothing(computer, unsynced, loss):
    computer.start(computer.arm(unsynced=unsynced))
    action = ACTIONS[0]
    action.perform(computer)
    assert_between(computer, action.after, action.after)
    with pytest.raises(AssertionError, match=loss):
        reboot_and_check(computer, action.after, action.after)


def test_a_version_that_was_refused_does_not_come_back_without_its_pack(computer):
    """A transaction whose sync failed is whole in SQLite's log, where a restart finds it."""
    def import_twice(*fault):
        computer.wipe()
        computer.start(computer.arm(*fault))
        files.import_tree(computer.berth, "app", SECOND)
        folder = files.write(computer.berth.cwd / "third", THIRD)
        return computer.berth.attempt("workspace", "import", "app", folder).returncode

    assert import_twice() == 0
    assert computer.calls()[-1] == "fdatasync berth.db-wal"
    assert import_twice("EIO", len(computer.calls())) != 0
    computer.api.post("/v1/workspaces/app/gc", {})
    computer.kill_broker()
    computer.start()
    assert_between(computer, *(State({"app": trees}, frozenset())
                               for trees in ({1: SECOND}, {1: SECOND, 2: THIRD})))

"""Every kind of change to the store, in order, with what there should be after each."""

import dataclasses
from collections.abc import Callable

from workspace.faults import files
from workspace.faults.files import edited, noise

# `bulk` is more than one pack holds. Once it is dropped, gc has to copy what lies beside it.
FIRST = {"README": b"first\n", "bulk": noise(1, 9 << 20), "link": "src/main.c",
         "src/main.c": b"int main() {}\n", "src/table": noise(2, 100_000)}
TO_SECOND = {"bulk": None, "src/main.c": b"int main() { return 2; }\n"}
TO_THIRD = {"src/more": noise(3, 300_000)}
TO_FOURTH = {"README": b"saved only by the removal\n"}
SECOND = edited(FIRST, TO_SECOND)
THIRD = edited(SECOND, TO_THIRD)
FOURTH = edited(THIRD, TO_FOURTH)
NOTES, MORE_NOTES = {"notes": b"one\n"}, {"notes": b"one\ntwo\n"}
PRIVATE = {"draft": noise(4, 1000)}


class MemoryNotSaved(Exception):
    """A checkpoint acknowledged the workspace, and not the agent's memory."""


@dataclasses.dataclass
class State:
    workspaces: dict  # From a name to its trees, by version number.
    sandboxes: frozenset


@dataclasses.dataclass
class Action:
    name: str
    perform: Callable  # Given a Computer. Can be repeated if it has failed.
    before: State
    after: State


def _checkpoint(name, changes, memory=None):
    def perform(computer):
        sandbox = computer.api.sandbox(name)
        files.edit(sandbox, changes)
        if memory:
            files.edit(sandbox, memory, "/memory")
        report = sandbox.checkpoint()
        if "error" in report.get("memory", {}):
            raise MemoryNotSaved(report["memory"]["error"])

    return perform


def _remove(name):
    return lambda computer: computer.api.delete(f"/v1/sandboxes/{name}")


def _post(path, **body):
    return lambda computer: computer.api.post(path, body)


def _actions():
    workspaces, sandboxes = {}, set()

    def state():
        return State({name: dict(trees) for name, trees in workspaces.items()},
                     frozenset(sandboxes))

    def action(name, perform):
        """Its effect is what has been done to `workspaces` and `sandboxes` since the last."""
        actions.append(Action(name, perform, actions[-1].after if actions else empty, state()))

    actions, empty = [], state()

    workspaces["app"] = {1: FIRST}
    action("import", lambda computer: files.import_tree(computer.berth, "app", FIRST))

    workspaces.update({"memory:coder": {}, "skills:coder": {}})
    sandboxes.add("dev")
    action("create",
           lambda computer: computer.api.create(name="dev", workspace="app", agent="coder"))

    workspaces["app"][2], workspaces["memory:coder"][1] = SECOND, NOTES
    action("first checkpoint", _checkpoint("dev", TO_SECOND, NOTES))

    workspaces["app"][3], workspaces["memory:coder"][2] = THIRD, MORE_NOTES
    action("second checkpoint", _checkpoint("dev", TO_THIRD, MORE_NOTES))

    action("edit", lambda computer: files.edit(computer.api.sandbox("dev"), TO_FOURTH))

    workspaces["app"][4] = FOURTH
    sandboxes.remove("dev")
    action("remove the sandbox", _remove("dev"))

    workspaces["app"][5] = SECOND
    action("rollback", _post("/v1/workspaces/app/rollback", version=2))

    workspaces["trial"] = {1: THIRD}
    action("fork", _post("/v1/workspaces", **{"name": "trial", "from": "app", "fromVersion": 3}))

    del workspaces["app"][1]
    action("remove a version",
           lambda computer: computer.api.delete("/v1/workspaces/app/versions/1"))

    action("gc", _post("/v1/workspaces/app/gc"))

    workspaces["sandbox:own"] = {}
    sandboxes.add("own")
    action("create with a private workspace", lambda computer: computer.api.create(name="own"))

    workspaces["sandbox:own"][1] = PRIVATE
    action("private checkpoint", _checkpoint("own", PRIVATE))

    del workspaces["sandbox:own"]
    sandboxes.remove("own")
    action("remove it with its workspace", _remove("own"))
    return actions


ACTIONS = _actions()

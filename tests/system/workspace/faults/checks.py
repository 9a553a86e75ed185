"""What must hold of a broker, whatever has happened to it."""

from workspace.faults import files
from workspace.faults.scenario import State

LATER = {"later": b"written after the fault\n"}


def assert_between(computer, before, after):
    """Each workspace and sandbox is wholly as it was, or wholly as it was to be. Returns them."""
    api = computer.api
    listed = {each["name"]: each for each in api.items("/v1/workspaces", all=True)}
    found = State({}, frozenset(api.names()))
    for name in sorted({*listed, *before.workspaces, *after.workspaces}):
        allowed = [state.workspaces.get(name) for state in (before, after)]
        if name not in listed:
            assert None in allowed, f"{name} is lost"
            continue
        numbers = {each["version"] for each in api.items(f"/v1/workspaces/{name}/versions")}
        matching = [trees for trees in allowed if trees is not None and set(trees) == numbers]
        assert matching, f"{name} has the versions {numbers}"
        assert listed[name]["version"] == max(numbers, default=0)
        files.assert_verifies(api, name)
        for number, tree in matching[0].items():
            files.assert_exports(computer.berth, f"{name}@{number}", tree)
        found.workspaces[name] = matching[0]

    assert found.sandboxes in (before.sandboxes, after.sandboxes)
    if before.sandboxes != after.sandboxes:
        # A sandbox comes with all its workspaces, and goes only once they are saved.
        if found.sandboxes == after.sandboxes:
            assert _numbers(found) == _numbers(after)
        else:
            assert set(found.workspaces) == set(before.workspaces)
    writers = {each["writer"] for each in listed.values() if "writer" in each}
    assert writers == found.sandboxes
    return found


def _numbers(state):
    return {name: sorted(trees) for name, trees in state.workspaces.items()}


def assert_takes_commits(computer, found):
    """From a new sandbox, with a gc first, since that is what acts on a fault's litter."""
    api = computer.api
    trees = found.workspaces.get("app", {})
    head = trees[max(trees)] if trees else {}
    if trees:
        api.post("/v1/workspaces/app/gc", {})
        api.delete("/v1/workspaces/app/lease")
    sandbox = api.create(workspace="app")
    files.assert_holds(sandbox, head)
    files.edit(sandbox, LATER)
    number = sandbox.checkpoint()["version"]
    assert number == max(trees, default=0) + 1
    files.assert_exports(computer.berth, f"app@{number}", files.edited(head, LATER))
    files.assert_verifies(api, "app")
    api.remove_everything()
    assert api.items("/v1/workspaces", all=True) == []

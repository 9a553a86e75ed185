"""The changes of an agent's sandboxes are merged by file, and no text is lost."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.wait import until

START = "echo old > notes.md; mkdir folder; echo old > folder/inner"
UNTOUCHED = {"notes.md": "old", "folder/inner": "old"}

# What each sandbox does, the files that then differ from the start, and the conflicts.
CASES = {
    "two files": ("echo one > a", "echo two > folder/b", {"a": "one", "folder/b": "two"}, []),
    "the same edit": ("echo new > notes.md", "echo new > notes.md", {"notes.md": "new"}, []),
    "edit, edit": (
        "echo one > notes.md", "echo two > notes.md",
        {"notes.md": "one", "notes.conflict-second.md": "two"},
        [{"path": "notes.md", "keptAs": "notes.conflict-second.md"}]),
    "edit, delete": (
        "echo one > notes.md", "rm notes.md", {"notes.md": "one"}, [{"path": "notes.md"}]),
    "delete its folder, edit": (
        "rm -r folder", "echo two > folder/inner", {"folder/inner": "two"},
        [{"path": "folder/inner"}]),
    "delete a folder, add to it": (
        "rm -r folder", "echo two > folder/b", {"folder/inner": None, "folder/b": "two"}, []),
    "file, folder": (
        "echo one > x", "mkdir x; echo two > x/b", {"x": "one", "x.conflict-second/b": "two"},
        [{"path": "x", "keptAs": "x.conflict-second"}]),
    "folder, file": (
        "mkdir x; echo one > x/a", "echo two > x", {"x/a": "one", "x.conflict-second": "two"},
        [{"path": "x", "keptAs": "x.conflict-second"}]),
}


def memory_of(sandbox):
    lines = sandbox.run("grep -r . || true", cwd="/memory").splitlines()
    return dict(line.split(":") for line in lines)


def diverge(api, first_change, second_change):
    """Two sandboxes that began alike, each with a change that is not saved."""
    first, second = (api.create(name=name, agent="coder") for name in ("first", "second"))
    first.run(START, cwd="/memory")
    first.checkpoint()
    second.run(second_change, cwd="/memory")
    first.run(first_change, cwd="/memory")
    return first, second


@pytest.mark.parametrize("case", CASES)
def test_two_changes_are_merged(api, case):
    first_change, second_change, differences, conflicts = CASES[case]
    first, second = diverge(api, first_change, second_change)
    assert first.checkpoint()["memory"]["conflicts"] == []
    report = second.checkpoint()
    assert report["memory"]["conflicts"] == conflicts
    assert len(report["notes"]) == len(conflicts)

    expected = {path: text for path, text in {**UNTOUCHED, **differences}.items() if text}
    assert memory_of(first) == memory_of(second) == expected
    for sandbox in first, second:
        again = sandbox.checkpoint()
        assert (again["memory"]["changed"], again["notes"]) == (False, [])


@pytest.mark.native
def test_the_command_line_tells_of_a_conflict_at_removal(api, berth):
    first, _ = diverge(api, "echo one > notes.md", "echo two > notes.md")
    first.checkpoint()
    removed = berth.attempt("rm", "second")
    assert removed.returncode == 0 and b"/memory/notes.conflict-second.md" in removed.stderr
    assert berth("workspace", "cat", "memory:coder", "notes.conflict-second.md") == "two\n"
    assert "notes.md" in berth.json("workspace", "log", "memory:coder")[0]["note"]


@pytest.mark.native
def test_a_conflict_that_the_timer_found_is_reported_once(broker, api):
    first, second = diverge(api, "echo one > notes.md", "echo two > notes.md")
    first.checkpoint()
    # Only now, so that the timer cannot save one edit before the other is made.
    with broker.config_file.open("a") as config:
        config.write("workspaces: {commit_interval: 50ms}\n")
    broker.restart()

    def is_noted():
        return any("notes.conflict-second.md" in note for note in api.get(second.url)["notes"])

    until(is_noted, "the sandbox's notes tell of the conflict")
    assert api.items("/v1/workspaces/memory:coder/versions")[0]["cause"] == "timer"
    assert [each["path"] for each in second.checkpoint()["memory"]["conflicts"]] == ["notes.md"]
    assert not is_noted() and second.checkpoint()["memory"]["conflicts"] == []


@pytest.mark.native
def test_a_second_conflict_does_not_replace_the_first(api):
    first, second = diverge(api, "echo one > notes.md", "echo two > notes.md")
    first.checkpoint()
    second.checkpoint()
    first.write("/memory/notes.md", b"three")
    second.write("/memory/notes.md", b"four")
    first.checkpoint()
    second.checkpoint()
    assert memory_of(first) == {**UNTOUCHED, "notes.md": "three", "notes.conflict-second.md": "two",
                                "notes.conflict-second-2.md": "four"}


# A text that the timer had saved would be the next sandbox's to replace, with no conflict.
@pytest.mark.parametrize("broker_config", [{"workspaces": {"commit_interval": "24h"}}], ids=[""])
def test_many_sandboxes_saving_at_once_lose_nothing(api, full):
    count, rounds = (24, 20) if full else (6, 4)
    sandboxes = [api.create(agent="coder") for _ in range(count)]
    for sandbox in sandboxes:
        sandbox.write("/memory/contested", sandbox.name.encode())

    def work(sandbox):
        conflicts = []
        for number in range(rounds):
            sandbox.run(f"mkdir -p own; echo {number} > own/{sandbox.name}.{number}", cwd="/memory")
            conflicts += sandbox.checkpoint()["memory"]["conflicts"]
        return conflicts + sandbox.remove()["memory"]["conflicts"]

    with ThreadPoolExecutor(count) as pool:
        conflicts = [each["path"] for found in pool.map(work, sandboxes) for each in found]
    assert conflicts == ["contested"] * (count - 1)

    memory = memory_of(api.create(agent="coder"))
    own = {f"own/{sandbox.name}.{number}": str(number)
           for sandbox in sandboxes for number in range(rounds)}
    assert {path: memory.pop(path, None) for path in own} == own
    assert sorted(memory.values()) == sorted(sandbox.name for sandbox in sandboxes)

""".berthignore, and that nothing else is left out."""

import subprocess

import pytest

from support import needs, trees

RULES = "\n".join([
    "# comment", "*.log", "!keep.log", "/top", "build/", "!build/unreachable", "docs/**/draft",
    "**/cache/*.bin", "data/*", "!data/sample", "file[0-4].?", "[!a-x]z", r"\#hash", r"\!bang",
    "trailing  ", r"space\ ", "deep/**", ""])
PATHS = [
    "# comment", "a.log", "keep.log", "sub/b.log", "sub/keep.log", "sub/wanted.log", "sub/own",
    "own", "top", "sub/top", "build/out", "build/unreachable", "sub/build", "docs/draft",
    "docs/a/b/draft", "sub/docs/draft", "cache/x.bin", "sub/cache/x.bin", "cache/in/x.bin",
    "data/big", "data/sample", "file3.c", "file5.c", "file3.cc", "yz", "az", "#hash", "!bang",
    "trailing", "space ", "space", "deep/a/b", "A.LOG"]


def test_nothing_is_ignored_by_default(workspace, writer):
    writer.run("mkdir .git node_modules __pycache__; touch {.git,node_modules,__pycache__}/file;"
               "echo '*' > .gitignore; touch .env core")
    report = writer.checkpoint()
    assert (report["files"], report["ignored"]) == (9, 0)


def test_ignored_files_stay_in_the_sandbox_and_out_of_the_version(workspace, writer):
    writer.run("echo build/ > .berthignore; mkdir build; touch build/out source")
    assert writer.checkpoint()["ignored"] == 1
    assert workspace.names() == [".berthignore", "source"]
    writer.run("echo more > build/out")
    assert not writer.checkpoint()["changed"]
    assert writer.read("build/out") == b"more\n"


def test_a_change_of_rules_applies_to_files_that_have_not_changed(workspace, writer):
    writer.run("echo text > notes.log")
    writer.checkpoint()
    writer.run("echo '*.log' > .berthignore")
    writer.checkpoint()
    assert workspace.names() == [".berthignore"]
    workspace.gc(keepVersions=1, keepForMs=0)
    writer.run("rm .berthignore")
    writer.checkpoint()
    assert workspace.read("notes.log") == b"text\n"


def test_a_link_to_an_ignored_file_keeps_the_content(workspace):
    workspace.commit("echo /a > .berthignore; echo text > a; ln a b")
    assert workspace.open().run("ls; cat b") == "b\ntext"


def test_a_forced_rollback_leaves_ignored_files_alone(workspace, writer):
    writer.run("echo '*.log' > .berthignore")
    writer.checkpoint()
    writer.run("mkdir new; touch new/saved; echo precious | tee top.log new/inner.log")
    writer.checkpoint()
    workspace.roll_back(1, force=True)
    assert writer.run("ls new; cat top.log new/inner.log") == "inner.log\nprecious\nprecious"


@pytest.mark.local
def test_the_rules_mean_what_they_mean_to_git(berth):
    needs.programs("git")
    folder = trees.write(berth.cwd / "in", {
        **dict.fromkeys(PATHS, ""), ".berthignore": RULES, "sub/.berthignore": "!wanted.log\nown"})
    berth("workspace", "import", "app", "in")
    saved = {each["path"] for each in berth.json("workspace", "diff", "app")
             if each["type"] == "file"}

    subprocess.run(["git", "init", "-q", folder], check=True, env=berth.env)
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--others", "--exclude-per-directory=.berthignore"],
        cwd=folder, env=berth.env, text=True)
    assert saved == set(listing.split("\0")[:-1])
    assert "keep.log" in saved and "a.log" not in saved

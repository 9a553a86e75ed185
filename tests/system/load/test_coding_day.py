"""One agent's day in one workspace, whose tree is compared after each step."""

import pytest

from support import needs, trees
from support.previews import Preview, start_dev_server
from support.wait import DEADLINE, until_empty
from support.workspaces import Workspace

pytestmark = pytest.mark.native

MAKE_UPSTREAM = """
git init -q /tmp/upstream && cd /tmp/upstream && mkdir src &&
for n in $(seq 50); do echo "export const value = $n;" > src/part$n.js; done &&
echo node_modules > .gitignore && git add . && git commit -qm First
"""
INSTALL = """
import os, random, sys
numbers = random.Random(0)
os.makedirs("node_modules/.bin")
for number in range(int(sys.argv[1])):
    package, name = divmod(number, 50)
    folder = f"node_modules/package{package}/lib/{name % 5}"
    os.makedirs(folder, exist_ok=True)
    with open(f"{folder}/{name}.js", "w") as file:
        file.write(numbers.randbytes(int(numbers.expovariate(1 / 1300))).hex())
    if name == 0:
        os.chmod(file.name, 0o755)
        os.symlink(f"../../{file.name}", f"node_modules/.bin/tool{package}")
"""
AUTHOR = {f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER")
          for field, value in (("NAME", "test"), ("EMAIL", "test@example.test"))}


def use_tools(sandbox, number):
    """Five calls."""
    path, text = f"src/new{number}.js", f"export const added = {number};\n"
    sandbox.write(path, text.encode())
    assert sandbox.read(path).decode() == text
    assert sandbox.run(["grep", "-rl", f"added = {number};", "src"]) == path
    assert f"new{number}.js" in sandbox.names("src")
    sandbox.run(f"git add src && git commit -qm 'Add {number}'")


def test_a_coding_day(request, start_broker, full):
    needs.root()
    needs.programs("git")
    files, calls, rounds = (50_000, 200, 10) if full else (3000, 20, 2)
    elsewhere = "docker" if full else "local"
    engine = request.getfixturevalue("engine") if full else None
    broker = start_broker({"allowed_providers": ["native", elsewhere]}, engine=engine)
    api = broker.api
    workspace = Workspace(api, "app")

    with api.patient():
        sandbox = workspace.open(env=AUTHOR)
        sandbox.run(MAKE_UPSTREAM)
        sandbox.run("git clone -q file:///tmp/upstream .")
        sandbox.run(["python3", "-c", INSTALL, str(files)])
        for number in range(calls // 5):
            use_tools(sandbox, number)

        for number in range(rounds):
            tree = trees.digest(sandbox)
            preview = Preview(sandbox, start_dev_server(sandbox))
            assert preview.get().status == 200
            sandbox.pause()
            assert trees.digest(sandbox) == tree
            assert preview.get().status == 200
            sandbox.stop()
            assert trees.digest(sandbox) == tree
            use_tools(sandbox, calls + number)
            assert trees.digest(sandbox) != tree

        tree = trees.digest(sandbox)
        for provider in elsewhere, "native":
            sandbox.remove()
            sandbox = workspace.open(provider=provider)
            assert trees.digest(sandbox) == tree, provider
            assert not sandbox.checkpoint()["changed"]
        sandbox.run("git fsck --strict && git diff --exit-code HEAD")
        assert workspace.verify()["ok"]

        api.remove_everything()
        until_empty(lambda: list(broker.home.glob("native/snapshots/*")),
                    "cached versions left", 10 * DEADLINE)

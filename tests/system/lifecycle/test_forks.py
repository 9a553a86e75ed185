"""Snapshots of the native provider, and the sandboxes made from them."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import host, needs, trees, users
from support.archives import busybox_root, oci_layout
from support.client import refused
from support.lifecycle import has_guest, layer_of, snapshots_held
from support.wait import until
from support.workspaces import Workspace, stored_bytes

pytestmark = pytest.mark.native
in_place = pytest.mark.model("in_place")

MAX_LAYERS = 32


def copied_files(broker, snapshot):
    folder = layer_of(broker, snapshot) / "workspace"
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def settle(sandbox):
    """A file that was changed within the clock's last tick is copied again by the next snapshot."""
    sandbox.run("sleep 0.02")


@needs.root_broker
def test_forks_have_the_files_of_a_running_sandbox_and_are_independent(api, workspace):
    original = workspace.open(env={"WORD": "hi"}, labels={"a": "1"}, settings={"memoryMib": 256})
    original.run("echo 0 | tee file $HOME/file ignored /tmp/file; echo ignored > .berthignore")
    server = original.start("sleep 300")
    forks = original.fork(names=["one", "two"], labels={"b": "2"})
    assert [(each.state(), has_guest(each)) for each in forks] == [("created", False)] * 2
    assert server.describe()["state"] == "running"

    for sandbox in (original, *forks):
        sandbox.run(f"echo {sandbox.name} | tee -a file $HOME/file ignored")
    for sandbox in (original, *forks):
        assert sandbox.run("cat file $HOME/file ignored").split() == ["0", sandbox.name] * 3
    assert forks[0].run("echo $WORD; ls /tmp") == "hi"
    assert forks[0].description["labels"] == {"a": "1", "b": "2"}
    assert forks[0].description["settings"]["memoryMib"] == 256


def test_each_fork_has_a_private_workspace_branched_at_the_snapshot(broker, api, workspace):
    original = workspace.open()
    original.run("head -c 3000000 /dev/urandom > big; echo then > file")
    snapshot = original.snapshot()
    original.run("echo later > file")
    original.checkpoint()
    before = stored_bytes(broker)
    [fork] = original.fork(names=["trial"], snapshot=snapshot["id"])
    branch = Workspace(api, "sandbox:trial")
    assert (snapshot["version"], branch.read("file")) == (1, b"then\n")

    assert not fork.wake()["notes"] and not fork.checkpoint()["changed"]
    fork.run("echo forked > file")
    assert fork.checkpoint()["version"] == 2
    assert (branch.read("file"), workspace.read("file")) == (b"forked\n", b"later\n")
    assert stored_bytes(broker) - before < 100_000
    own, shared = (each.describe()["usage"]["diskBytes"] for each in (fork, original))
    assert own < 500_000 < shared


@needs.root_broker
@in_place
def test_a_forks_first_commit_reads_no_unchanged_file(sandbox):
    sandbox.run("head -c 30000000 /dev/urandom > big")
    settle(sandbox)
    [fork] = sandbox.fork()
    fork.wake()

    def bytes_read():
        with open(f"/proc/{host.guest(fork).pid}/io") as file:
            return int(host.parse_status(file.read())["rchar"][0])

    fork.checkpoint()
    until(lambda: len(host.descendants(host.guest(fork).pid)) == 1,
          "the worker has been waited for, and only the free supervisor is left")
    assert bytes_read() < 1_000_000
    fork.checkpoint(full=True)
    until(lambda: bytes_read() > 30_000_000, "a full commit shows in that count")


@needs.root_broker
@in_place
def test_a_snapshot_copies_only_what_has_changed(broker, sandbox):
    sandbox.run("mkdir a b; touch a/1 a/2 b/1 b/2")
    settle(sandbox)
    assert copied_files(broker, sandbox.snapshot()) == ["a/1", "a/2", "b/1", "b/2"]
    sandbox.run("cat a/* b/*")
    assert copied_files(broker, sandbox.snapshot()) == []
    sandbox.run("echo x > a/1; rm b/2")
    assert copied_files(broker, sandbox.snapshot()) == ["a/1"]
    [fork] = sandbox.fork()
    fork.run("echo y > b/1")
    assert copied_files(broker, fork.snapshot()) == ["b/1"]


@in_place
def test_a_snapshot_is_used_again_only_if_nothing_can_have_changed(broker, workspace):
    def takes_another():
        before = snapshots_held(broker)
        sandbox.fork()
        return bool(snapshots_held(broker) - before)

    sandbox = workspace.open()
    sandbox.run("touch 1")
    first = sandbox.snapshot()
    second = sandbox.snapshot()
    sandbox.remove_snapshot(first["id"])
    assert sandbox.snapshots() == [second] and not takes_another()
    sandbox.stop()
    assert not takes_another()
    sandbox.write("2")
    assert takes_another() and not takes_another()
    workspace.roll_back(1, force=True)
    assert takes_another() and sandbox.fork()[0].names() == ["1"]
    sandbox.start("sleep 300")
    assert takes_another() and takes_another()


@in_place
def test_every_kind_of_file_comes_through(sandbox):
    trees.make_awkward(sandbox)
    sandbox.run(["python3", "-c", "import os; open('x', 'w'); os.setxattr('x', 'user.a', b'b')"])
    [fork] = sandbox.fork()
    assert trees.describe(fork) == trees.describe(sandbox)
    assert fork.run(["python3", "-c", "import os; print(os.getxattr('x', 'user.a'))"]) == "b'b'"


def check_generations(first, generations, snapshots_each, edit):
    """Each generation is a fork of the last, and must begin with just what that one had."""
    sandbox = first
    for generation in range(generations):
        for number in range(snapshots_each):
            edit(sandbox, f"{generation}.{number}")
            expected = trees.describe(sandbox)
            [fork] = sandbox.fork()
            assert trees.apart_from_links(trees.describe(fork)) == trees.apart_from_links(expected)
            if number < snapshots_each - 1:
                fork.remove()
        sandbox.remove()
        sandbox = fork
    return sandbox


def edit_at_random(sandbox, seed):
    trees.edit_at_random(sandbox, seed, 20)


@in_place
def test_random_edits_through_generations_of_forks(broker, api, full):
    for seed in range(8 if full else 1):
        last = check_generations(api.create(), 9, 4, lambda sandbox, step, seed=seed:
                                 edit_at_random(sandbox, f"{seed}.{step}"))
        assert len(list(broker.home.glob("native/snapshots/*"))) < MAX_LAYERS < 9 * 4
        last.remove()


@needs.root_broker
@in_place
def test_a_folder_from_the_snapshot_can_be_renamed_and_forked_again(sandbox):
    rename = "import os, sys; os.rename(*sys.argv[1:])"
    sandbox.run("mkdir -p a/b/c keep; touch a/1 a/2 a/b/3 a/b/c/4")
    steps = iter([[], [["a", "x"]], [["x/b", "keep/y"]], [["keep", "a"], ["x", "a/y/z"]],
                  [["a/y/c", "c"]], [["c", "a/y/c"]]])

    def edit(current, _):
        for paths in next(steps):
            current.run(["python3", "-c", rename, *paths])

    last = check_generations(sandbox, 2, 3, edit)
    assert last.run("find . -type f | sort").split() == ["./a/y/3", "./a/y/c/4", "./a/y/z/1",
                                                         "./a/y/z/2"]


@needs.root_broker
@in_place
@pytest.mark.parametrize("image", ["example", "host"])
def test_a_writable_root_is_forked_also_when_its_layers_are_merged(api, image):
    api.import_image("example", oci_layout(busybox_root()))
    sandbox = api.create(image=image, rootfs="writable")
    if image == "example":
        sandbox.run("busybox --install -s /bin")
    sandbox.run("rm /etc/hostname; mkdir -p /usr/new; touch /usr/new/1 /usr/new/2")
    [sandbox] = sandbox.fork()
    sandbox.run("rm /usr/new/1; rm /bin/sleep")
    sandbox.run("mv /etc /old; mkdir /etc; cp /old/passwd /old/group /etc")
    look = "ls /usr/new /etc; ls /old | grep ^host; ls /bin/sleep || true"
    expected = sandbox.run(look)
    for number in range(MAX_LAYERS + 1):
        if number in (0, MAX_LAYERS - 1, MAX_LAYERS):
            assert sandbox.fork()[0].run(look) == expected
        else:
            sandbox.snapshot()
    assert expected.split()[:5] == ["/etc:", "group", "passwd", "/usr/new:", "2"]


@needs.root_broker
@in_place
def test_a_snapshot_is_of_one_moment(sandbox):
    sandbox.run("mkdir between; cd between; seq 2000 | xargs touch")
    sandbox.start(["python3", "-c", "import itertools, os\n"
                   "files = [os.open(name, os.O_WRONLY | os.O_CREAT) for name in 'az']\n"
                   "for n in itertools.count():\n"
                   "    for file in files: os.pwrite(file, b'%12d' % n, 0)"])
    until(lambda: "z" in sandbox.names() and sandbox.read("z"), "it is writing")
    first, last = map(int, sandbox.fork()[0].run("cat a z").split())
    assert first - last in (0, 1)


@in_place
def test_a_write_through_a_mapping_is_in_the_next_snapshot(sandbox):
    script = ("import mmap; f = open('m', 'w+b'); f.truncate(1); m = mmap.mmap(f.fileno(), 1)\n"
              "while True: m[0] = ord(input()); print('wrote', chr(m[0]), flush=True)")
    writer = sandbox.start(["python3", "-c", script], openStdin=True)
    for letter in "abc":
        writer.send(f"{letter}\n".encode())
        writer.wait_for(f"wrote {letter}")
        settle(sandbox)
        assert sandbox.fork()[0].read("m") == letter.encode()


def test_forks_outlive_the_original_and_its_snapshots(broker, sandbox):
    sandbox.run("echo a > file; echo b > $HOME/file")
    snapshot = sandbox.snapshot()
    started, unstarted = sandbox.fork(count=2, snapshot=snapshot["id"])
    started.wake()
    sandbox.remove_snapshot(snapshot["id"])
    with refused("not_found", mentioning="--ls"):
        sandbox.fork(snapshot=snapshot["id"])
    sandbox.remove()
    broker.restart()
    for fork in (started, unstarted):
        assert fork.run("cat file $HOME/file") == "a\nb"
        fork.stop()
        assert fork.run("cat file $HOME/file") == "a\nb"


def test_a_stopped_sandbox_is_forked_and_stays_stopped(broker, workspace):
    sandbox = workspace.open()
    sandbox.run("echo a > file")
    sandbox.stop()
    rival = workspace.open()
    assert sandbox.fork()[0].run("cat file") == "a"
    assert (sandbox.state(), sandbox.snapshots()) == ("stopped", [])
    rival.remove()
    assert sandbox.run("cat file") == "a"


def test_a_fork_of_a_stopped_sandbox_has_the_head_that_it_would_wake_to(workspace):
    sandbox = workspace.open()
    sandbox.run("echo old > file")
    sandbox.snapshot()
    sandbox.stop()
    workspace.commit("echo new > file")
    assert sandbox.fork()[0].run("cat file") == "new"


@in_place
def test_a_command_that_comes_while_a_stopped_sandbox_is_forked_runs_on(api, sandbox):
    sandbox.run("cd; seq 10000 | xargs touch")
    sandbox.stop()
    with ThreadPoolExecutor(1) as pool:
        forking = pool.submit(sandbox.fork)
        until(lambda: forking.done() or has_guest(sandbox), "it is woken for the snapshot")
        process = sandbox.start("sleep 300")
        forking.result()
    assert process.describe()["state"] == "running"


@in_place
def test_a_socket_in_place_of_a_file_does_not_bring_that_back(sandbox):
    sandbox.run("touch file; mkdir folder new")
    [fork] = sandbox.fork()
    bind = "import socket, sys\nfor name in sys.argv[1:]: socket.socket(socket.AF_UNIX).bind(name)"
    fork.run("rm -r file folder; mkdir new/inner")
    fork.run(["python3", "-c", bind, "file", "folder", "new/inner/socket"])
    assert fork.fork()[0].run("ls -A . new/inner").split() == [".:", "new", "new/inner:"]


@in_place
def test_superseded_copies_of_a_file_do_not_pile_up(broker, sandbox):
    for _ in range(12):
        sandbox.run("head -c 20000000 /dev/zero > $HOME/file")
        sandbox.remove_snapshot(sandbox.snapshot()["id"])
        assert len(list(broker.home.glob("native/snapshots/*/work/file"))) <= 5


@in_place
def test_a_damaged_layer_does_not_cost_a_fork_its_own_files(broker, sandbox):
    snapshot = sandbox.snapshot()
    [fork] = sandbox.fork(snapshot=snapshot["id"])
    fork.run("touch $HOME/mine")
    fork.stop()
    layer = layer_of(broker, snapshot)
    (layer / "workspace").rename(layer / "aside")
    with refused("damaged", mentioning="backup"):
        fork.wake()
    (layer / "aside").rename(layer / "workspace")
    assert fork.names("/work") == ["mine"]


@in_place
def test_a_fork_has_the_history_of_the_snapshot_and_the_agents_memory_of_now(api):
    sandbox = api.create(agent="coder")
    api.post(f"{sandbox.url}/history", {"text": "before"})
    sandbox.run("echo old > /memory/note")
    snapshot = sandbox.snapshot()
    api.post(f"{sandbox.url}/history", {"text": "after"})
    sandbox.run("echo new > /memory/note")
    sandbox.checkpoint()
    [fork] = sandbox.fork(snapshot=snapshot["id"])
    assert fork.run("cat /memory/note; ls /history | wc -l") == "new\n1"
    assert "before" in fork.run("cat /history/*")


@in_place
def test_a_fork_of_a_reader_reads_the_same_version(workspace):
    workspace.commit("echo 1 > file")
    reader = workspace.open("read-only")
    reader.run("touch $HOME/mine")
    workspace.commit("echo 2 > file")
    [fork] = reader.fork()
    assert fork.run("cat file; ls $HOME") == "1\nmine"
    assert not fork.succeeds("touch file")


@in_place
def test_a_snapshots_version_is_spared_until_the_snapshot_goes(workspace):
    sandbox = workspace.open()
    sandbox.run("touch 1")
    snapshot = sandbox.snapshot()
    sandbox.run("touch 2")
    sandbox.checkpoint()
    assert workspace.gc(keepVersions=1, keepForMs=0)["removedVersions"] == 0
    sandbox.remove_snapshot(snapshot["id"])
    assert workspace.gc(keepVersions=1, keepForMs=0)["removedVersions"] == 1


@needs.root_broker
@in_place
def test_a_fork_of_a_damaged_snapshot_gets_the_committed_files(broker, sandbox):
    sandbox.run("echo a > file")
    snapshot = sandbox.snapshot()
    shutil.rmtree(layer_of(broker, snapshot) / "workspace")
    result = sandbox.fork(snapshot=snapshot["id"])[0].exec("cat file")
    assert (result["stdout"], result["wake"]["how"]) == ("a\n", "fresh")


@in_place
def test_many_forks_start_at_once(sandbox, full):
    sandbox.run("echo 0 > file")
    forks = sandbox.fork(count=100 if full else 12)
    with ThreadPoolExecutor(len(forks)) as pool:
        seen = list(pool.map(lambda fork: fork.run(f"echo {fork.name} >> file; cat file"), forks))
    assert seen == [f"0\n{fork.name}" for fork in forks]


@in_place
def test_a_repeated_request_makes_nothing_more(api, sandbox):
    def post(route, body):
        return api.request("POST", f"{sandbox.url}/{route}", body=body,
                           headers={"Idempotency-Key": "once"}).json

    assert post("snapshots", {}) == post("snapshots", {})
    assert post("fork", {"count": 2}) == post("fork", {"count": 2})
    with refused("conflict", mentioning="Idempotency-Key"):
        post("fork", {"count": 3})
    assert (len(sandbox.snapshots()), len(api.names())) == (1, 3)


@in_place
@pytest.mark.parametrize("fields, code", [
    ({}, "invalid_request"), ({"names": ["a"], "count": 1}, "invalid_request"),
    ({"names": ["a", "a"]}, "invalid_request"), ({"names": ["a", "../b"]}, "invalid_request"),
    ({"count": 1, "labels": {"": "x"}}, "invalid_request"), ({"count": 1001}, "too_large"),
    ({"names": ["a", "taken"]}, "conflict"), ({"count": 1, "snapshot": "../x"}, "not_found")])
def test_a_bad_fork_makes_nothing(broker, api, fields, code):
    sandbox = api.create(name="taken")
    with refused(code):
        api.post(f"{sandbox.url}/fork", fields)
    assert (api.names(), snapshots_held(broker)) == (["taken"], set())


def test_folders_too_deep_for_a_snapshot_are_refused_and_nothing_is_lost(sandbox):
    sandbox.run(["python3", "-c", "import os\nos.chdir('/work')\n"
                 "for _ in range(600): os.mkdir('d'); os.chdir('d')"])
    with refused("too_large", mentioning="512 deep"):
        sandbox.snapshot()
    sandbox.stop()
    assert sandbox.run("find /work -type d | wc -l; rm -r /work/d") == "601"
    assert sandbox.snapshot()


@pytest.mark.parametrize("has_ids", [True, False], ids=["subids", "no-subids"])
def test_an_ordinary_users_broker_forks_too(scratch, start_broker, has_ids):
    user = users.OrdinaryUser(scratch)
    api = start_broker({}, user.home, berthd=user.berthd,
                       wrapper=user.logged_in(subordinate_ids=has_ids)).api
    last = check_generations(api.create(), 3, 2, edit_at_random)
    last.run("mkdir -p /work/d/e")
    assert last.fork()[0].run("cd; mv d x; ls x") == "e"
    with refused("unsupported", mentioning="berth stop"):
        last.pause()

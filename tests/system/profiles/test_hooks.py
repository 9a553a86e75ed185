"""Repositories, and what runs after each boot."""

import signal

import pytest

from support.agents import GIT_TOKEN, Remote, failure, hook, phases
from support.client import refused
from support.wait import until, until_empty

COUNTING = {".berth/setup.sh": hook("echo setup >> /work/ran"),
            ".berth/start.sh": hook("echo start >> /work/ran; sleep 600 > /dev/null 2>&1 &"),
            "notes": "first\n"}


def ran(sandbox):
    return sandbox.run("cat /work/ran").split()


@pytest.fixture
def deployed(berth, api, cloner):
    def create(**fields):
        berth("deploy", cloner.file)
        return api.create(agent="coder", **fields)

    return create


@pytest.mark.always_on_docker
def test_a_restore_keeps_uncommitted_work_fetches_the_moved_branch_and_starts_once(
        broker, deployed, remote):
    first = remote.commit(COUNTING)
    sandbox = deployed()
    assert sandbox.run("pwd; git rev-parse HEAD") == f"/workspace/app\n{first}"
    assert phases(sandbox) == ["clone", "setup", "start"]
    assert GIT_TOKEN not in sandbox.run("cat .git/config")
    sandbox.run("echo staged > new && git add new && echo mine > notes && echo loose > untracked")
    status = sandbox.run("git status --porcelain")
    second = remote.commit({"notes": "theirs\n", "untracked": "theirs\n"})

    sandbox.pause()
    broker.restart(signal.SIGKILL)
    assert ran(sandbox) == ["setup", "start"]

    sandbox.stop()
    assert sandbox.run("git rev-parse HEAD origin/main").split() == [first, second]
    assert sandbox.run("git status --porcelain") == status
    assert sandbox.run("cat notes untracked new") == "mine\nloose\nstaged"
    assert ran(sandbox) == ["setup", "start", "start"]
    assert phases(sandbox) == ["fetch", "start"]
    assert sandbox.succeeds("pidof sleep")


def test_a_new_machine_for_a_used_workspace_runs_setup_and_leaves_the_files(deployed, remote):
    remote.commit(COUNTING)
    sandbox = deployed(workspace="kept")
    sandbox.run("echo mine > notes")
    sandbox.remove()
    moved = remote.commit({"notes": "theirs\n"})
    again = deployed(workspace="kept")
    assert again.run("cat notes; git rev-parse origin/main") == f"mine\n{moved}"
    assert ran(again) == ["setup", "start"]


@pytest.mark.native
@pytest.mark.parametrize("broker_config", [{"providers": {"native": {"saved_state": "snapshot"}}}],
                         ids=[""])
def test_a_fork_and_a_machine_made_from_its_snapshot_start_without_setup(deployed, remote):
    remote.commit(COUNTING)
    sandbox = deployed()
    sandbox.run("echo mine > notes")
    [fork] = sandbox.fork()
    sandbox.stop()
    for each in sandbox, fork:
        assert ran(each) == ["setup", "start", "start"]
        assert each.run("cat notes") == "mine"


def test_a_failure_names_its_phase_and_the_next_boot_tries_again(berth, deployed, remote):
    remote.commit({**COUNTING, ".berth/setup.sh": hook("echo no tool >&2; test -e /work/tool")})
    sandbox = deployed(name="dev")
    assert failure(berth.attempt("exec", "dev", "touch", "/work/early"), 125).splitlines() == [
        "berth: the setup phase of 'app' failed: .berth/setup.sh exited with 1", "  no tool"]
    assert berth("logs", "dev", "--hooks").endswith("no tool\n")
    assert sandbox.run("ls /work; touch /work/tool") == ""
    assert "the setup phase" in sandbox.describe()["notes"][-1]

    sandbox.stop()
    assert ran(sandbox) == ["start"]
    assert phases(sandbox) == ["clone", "setup", "start"]
    assert not any("phase" in note for note in sandbox.describe()["notes"])


@pytest.mark.native
def test_a_hook_that_overruns_is_killed_with_all_that_it_started(deployed, remote, cloner):
    remote.commit({".berth/start.sh": hook("echo waiting; setsid sleep 600 & sleep 600")})
    cloner.change(hooks={"startTimeout": "300ms"})
    sandbox = deployed()
    with refused("hook_failed", mentioning="the start phase of 'app' failed") as problem:
        sandbox.exec("true")
    assert "timed out" in problem["detail"] and problem["started"] is False
    assert not sandbox.succeeds("pidof sleep")


@pytest.mark.native
def test_a_hook_with_crlf_line_ends_says_so(deployed, remote):
    remote.commit({".berth/setup.sh": "#!/bin/sh\r\ntrue\r\n"})
    with refused("hook_failed", mentioning="has CRLF line ends"):
        deployed().exec("true")


@pytest.mark.native
def test_a_clone_that_is_denied_says_what_to_allow_and_a_fetch_is_only_noted(
        api, deployed, remote, cloner):
    remote.commit(COUNTING)
    sandbox = deployed()
    sandbox.run("true")
    api.request("PUT", f"{sandbox.url}/egress", body={"mode": "off"})
    sandbox.stop()
    assert "the fetch phase of 'app' failed" in sandbox.wake()["notes"][0]
    assert ran(sandbox) == ["setup", "start", "start"]

    cloner.change(allow=["other.test"])
    with refused("hook_failed", mentioning="the clone phase") as problem:
        deployed().exec("true")
    assert "was denied site.test" in problem["detail"]


def test_hooks_go_on_through_a_brokers_death_and_run_once(broker, berth, deployed, remote):
    remote.commit({**COUNTING, ".berth/setup.sh": hook(
        "echo setup >> /work/ran; trap 'exit 0' USR1; echo ready; sleep 600 & wait")})
    sandbox = deployed(name="dev")
    berth.spawn("exec", "dev", "--", "true")
    until(lambda: berth.attempt("logs", "dev", "setup-1").stdout == b"ready\n", "setup.sh runs")
    broker.restart(signal.SIGKILL)
    assert broker.api.get(f"{sandbox.url}/hooks")["state"] == "pending"
    broker.api.post(f"{sandbox.url}/processes/setup-1/signal", {"signal": "USR1"})
    assert ran(sandbox) == ["setup", "start"]


@pytest.mark.native
def test_a_stop_in_mid_setup_is_no_failure_and_setup_runs_again(berth, deployed, remote):
    remote.commit({**COUNTING, ".berth/setup.sh": hook(
        "test -e /work/ran || { echo cut > /work/ran; echo ready; sleep 600; }")})
    sandbox = deployed(name="dev")
    waiting = berth.spawn("exec", "dev", "--", "true")
    until(lambda: berth.attempt("logs", "dev", "setup-1").stdout == b"ready\n", "setup.sh runs")
    sandbox.stop()
    assert waiting.wait() == 125 and b"stopped in its setup phase" in waiting.stderr.read()
    assert ran(sandbox) == ["cut", "start"]


@pytest.mark.native
def test_a_run_shows_what_it_waits_for_and_is_removed_if_its_client_leaves(
        berth, api, cloner, remote):
    remote.commit({".berth/setup.sh": hook("sleep 600")})
    berth("deploy", cloner.file)
    terminal = berth.on_terminal("run", "--agent", "coder", "--workspace", "kept", "true")
    terminal.wait_for(b"waiting for the setup phase of 'app'")
    terminal.type(b"\x03")
    until_empty(api.names, "sandboxes left")


@pytest.mark.native
def test_refs_paths_and_names_that_are_only_text(world, deployed, remote, cloner):
    old = remote.commit({"age": "old"})
    remote.git("tag", "v1")
    remote.git("branch", "fix/$(id)")
    remote.commit({"age": "new"})
    top = Remote(world, "top")
    top.commit({".hidden": "", ".berth/setup.sh": "ls -d -- */ > /work/seen"})
    top.git("update-index", "--chmod=-x", ".berth/setup.sh")
    top.git("commit", "--quiet", "--message", "not executable")
    cloner.change(repositories=[
        top.entry(path="."), remote.entry(ref="v1", path="-a tag"),
        remote.entry(ref=old, path="deep/$commit"), remote.entry(ref="fix/$(id)", path="branch")])
    sandbox = deployed()
    assert sandbox.run("cat ./-a*/age deep/*/age branch/age") == "oldoldold"
    assert sandbox.run("git -C branch branch --show-current") == "fix/$(id)"
    assert sandbox.run("cat /work/seen; ls .hidden") == "-a tag/\nbranch/\ndeep/\n.hidden"


@pytest.mark.native
def test_a_folder_that_has_other_files_is_not_cloned_over(berth, deployed, remote):
    remote.commit(COUNTING)
    berth("run", "--workspace", "kept", "--", "sh", "-c", "mkdir app; echo mine > app/notes")
    sandbox = deployed(workspace="kept")
    with refused("hook_failed", mentioning="is left alone"):
        sandbox.exec("true")
    assert sandbox.run("ls -A; cat notes") == "notes\nmine"


@pytest.mark.local
def test_a_sandbox_without_an_agent_may_name_repositories(api, remote):
    remote.commit({**COUNTING, ".berth/setup.sh": hook("touch set-up"), ".berth/start.sh": ""})
    assert "set-up" in api.create(repositories=[str(remote.folder)]).run("ls")

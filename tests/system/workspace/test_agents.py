"""An agent's /memory and /skills outlive its sandboxes, and are shared by them alone."""

import signal

import pytest

from support import data, needs, programs
from support.client import refused
from support.wait import shell_until_exists


def test_memory_and_skills_outlive_sandbox_and_broker(broker, api):
    first = api.create(agent="coder")
    first.write("/memory/notes/all-bytes", data.ALL_BYTES)
    first.run("echo 'echo built' > build; chmod 750 build; ln -s build make", cwd="/skills")
    report = first.remove()
    assert [report[name]["version"] for name in ("memory", "skills")] == [1, 1]
    broker.restart(signal.SIGKILL)

    second = api.create(agent="coder")
    assert second.read("/memory/notes/all-bytes") == data.ALL_BYTES
    assert second.run("./make; stat -c %a build; readlink make", cwd="/skills") == (
        "built\n750\nbuild")
    assert (second.names("/memory"), second.names("/workspace")) == (["notes"], [])


def test_running_sandboxes_of_one_agent_share_and_others_do_not(api):
    writer, sibling, stranger = (api.create(agent=name) for name in ("coder", "coder", "tester"))
    assert sibling.names("/memory") == stranger.names("/memory") == []
    writer.write("/memory/fact", b"known")
    writer.checkpoint()
    assert sibling.run("cat ../memory/fact") == "known"
    assert stranger.names("/memory") == []
    assert not api.create().succeeds("cat ../memory/fact")

    sibling.delete("/memory/fact")
    sibling.checkpoint()
    assert writer.names("/memory") == []


def test_the_timer_carries_changes_between_background_commands(start_broker):
    api = start_broker({"workspaces": {"commit_interval": "50ms"}}).api
    reader = api.create(agent="coder").start(
        f"{shell_until_exists('../memory/fact')}; cat ../memory/fact")
    api.create(agent="coder").start("echo known > draft; mv draft ../memory/fact")
    reader.wait_for("known")


def test_run_saves_its_agents_folders_even_if_the_command_fails(berth):
    script = "echo known > ../memory/fact; touch unsaved; exit 3"
    assert berth.attempt("run", "--agent", "coder", "--", "sh", "-c", script).returncode == 3
    assert berth("run", "--agent", "coder", "--", "sh", "-c", "cat ../memory/*; ls") == "known\n"
    [version] = berth.json("workspace", "log", "memory:coder")
    assert version["cause"] == "run"
    assert berth.json("ls") == berth.json("workspace", "ls") == []


def test_an_import_seeds_an_agent_and_reaches_running_sandboxes(api, berth):
    (berth.cwd / "seed").mkdir()
    (berth.cwd / "seed/build.md").write_text("first")
    berth("workspace", "import", "skills:coder", "seed")
    [agent] = berth.json("agent", "ls")
    assert (agent["name"], agent["skills"]["files"], agent["memory"]["files"]) == ("coder", 1, 0)
    sandbox = api.create(agent="coder")
    assert sandbox.read("/skills/build.md") == b"first"

    sandbox.write("/skills/own.md", b"unsaved")
    (berth.cwd / "seed/build.md").write_text("second")
    berth("workspace", "import", "skills:coder", "seed")
    assert sandbox.run("grep . *", cwd="/skills") == "build.md:second\nown.md:unsaved"


@pytest.mark.native
def test_an_ignore_file_hides_no_memory(api):
    sandbox = api.create(agent="coder")
    sandbox.run("echo '*' > .berthignore; touch fact", cwd="/memory")
    sandbox.remove()
    assert api.create(agent="coder").names("/memory") == [".berthignore", "fact"]


@pytest.mark.parametrize("lost", ["processes", "folder", "stat cache"])
def test_a_lost_machine_deletes_no_memory(broker, api, lost):
    if lost != "processes":
        needs.root()
    sandbox = api.create(agent="coder")
    if lost == "stat cache" and sandbox.is_vm:
        pytest.skip("the host cannot see a VM's files")
    sandbox.write("/memory/saved")
    sandbox.checkpoint()
    sandbox.write("/memory/unsaved")
    sandbox.flush()
    broker.kill_machine(sandbox)
    with refused("machine_lost"):
        sandbox.run(["true"])

    broker.stop()
    if lost == "folder":
        broker.take_disk_away(sandbox)
    if lost == "stat cache":
        caches = list(broker.state_folder(sandbox).glob("memory.*"))
        assert caches
        for cache in caches:
            cache.unlink()
    broker.start()

    assert sandbox.checkpoint()["memory"]["conflicts"] == []
    expected = ["saved"] if lost == "folder" else ["saved", "unsaved"]
    assert sandbox.names("/memory") == api.create(agent="coder").names("/memory") == expected


@pytest.mark.native
def test_another_user_owns_its_copy_and_reads_what_is_supplied(api, capabilities):
    needs.capability(capabilities, "switchUser")
    usual = api.create(agent="coder")
    usual.run("mkdir -m 700 private; echo one > private/fact", cwd="/memory")
    usual.checkpoint()

    other = api.create(agent="coder", user="1234:4321")
    api.post(f"{other.url}/history", {"text": "said "})
    other.run("echo two >> /memory/private/fact; touch /skills/new")
    api.request("PUT", f"{other.url}/attachments/given", body=b"given")
    assert other.run("cat /history/* /files/given") == "said given"
    assert other.run("stat -c %u:%g /memory/private/fact") == "1234:4321"
    other.checkpoint()
    assert usual.run("cat /memory/private/fact; stat -c %u /skills/new") == "one\ntwo\n10001"


@pytest.mark.native
def test_an_agent_is_removed_only_once_it_has_no_sandbox(api, berth):
    sandbox = api.create(agent="coder")
    sandbox.write("/memory/fact")
    with refused("workspace_in_use", mentioning=sandbox.name):
        api.delete("/v1/agents/coder")
    sandbox.remove()
    berth("agent", "rm", "coder")
    with refused("not_found", mentioning="coder"):
        api.get("/v1/agents/coder")
    assert api.create(agent="coder").names("/memory") == []


@pytest.mark.native
def test_a_sandbox_cannot_change_its_agent_or_have_a_badly_named_one(api):
    first = api.create(name="dev", agent="coder")
    assert api.create(name="dev", agent="coder").id == first.id
    with refused("conflict", mentioning="agent"):
        api.create(name="dev", agent="tester")
    for name in ("../up", "a:b", "n" * 64):
        with refused("invalid_request", mentioning="agent"):
            api.create(agent=name)
    assert [agent["name"] for agent in api.items("/v1/agents")] == ["coder"]


@pytest.mark.native
def test_the_example_of_two_turns(api, berth):
    result = berth.host_command([programs.REPOSITORY / "examples/agent-turns.sh"])
    assert result.returncode == 0, result.stderr
    assert result.stdout.endswith(b"answer briefly\n110\n")
    assert api.items("/v1/workspaces", all=True) == []

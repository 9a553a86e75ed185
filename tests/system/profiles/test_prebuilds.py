"""Repositories that are cloned and set up ahead of time, and providers that admit none."""

import shutil
import signal

import pytest

from support import archives, host
from support.agents import (GIT_TOKEN, GIT_USER, failure, hook, phases, states, wait_for_end,
                            wait_for_log)
from support.client import refused
from support.members import add_member
from support.wait import until, until_empty

SETUP = {".berth/setup.sh": hook("cat version >> /work/built; cp version installed"),
         ".berth/start.sh": hook("echo started >> /work/started"), "version": "1\n"}
PREBUILD = "/v1/agents/coder/prebuild"


@pytest.fixture
def prebuilt(cloner):
    cloner.change(prebuild=True)
    return cloner


def serving(api):
    return api.get(PREBUILD).get("serving", {})


def reconfigure(broker, berth, text):
    broker.config_file.write_text(text)
    broker.restart()
    berth.env["SANDBOX_BROKER_URL"] = broker.url


@pytest.mark.always_on_docker
def test_a_sandbox_starts_from_the_prebuild_and_catches_up_with_the_branch(
        broker, berth, api, prebuilt, remote):
    first = remote.commit(SETUP)
    build = berth.json("deploy", prebuilt.file)["prebuild"]["serving"]
    assert build["commits"] == [first]
    assert berth.json("deploy", prebuilt.file)["prebuild"]["newest"] == build

    sandbox = api.create(agent="coder", workspace="kept")
    assert sandbox.run("cat /work/built /work/started installed") == "1\nstarted\n1"
    assert sandbox.describe()["prebuild"] == build["id"]
    assert phases(sandbox)[-2:] == ["fetch", "start"]
    sandbox.run("echo mine > version")
    sandbox.stop()
    assert berth("workspace", "cat", "kept", "app/installed") == "1\n"

    second = remote.commit({"version": "2\n"})
    assert berth("run", "--agent", "coder", "--", "cat", "/work/built", "version") == "1\n2\n2\n"
    until(lambda: serving(api)["commits"] == [second], "the prebuild has followed")
    until_empty(lambda: api.items("/v1/cleanups"), "cleanups pending")
    assert sandbox.run("cat version /work/built") == "mine\n1"
    sandbox.remove()

    used = api.create(agent="coder", workspace="kept")
    assert used.run("cat version") == "mine" and "prebuild" not in used.describe()
    later = api.create(agent="coder")
    broker.restart()
    assert later.run("cat /work/built") == "2"
    assert later.checkpoint()["version"] == 1


@pytest.mark.native
@pytest.mark.parametrize("broker_config", [{"builds": {"poll_interval": "100ms"}}], ids=[""])
def test_it_is_made_again_when_the_branch_moves_and_on_its_schedule(berth, api, prebuilt, remote):
    remote.commit(SETUP)
    berth("deploy", prebuilt.file)
    moved = remote.commit({"version": "2\n"})
    build = until(lambda: (now := serving(api))["commits"] == [moved] and now, "it has followed")
    prebuilt.change(prebuild={"every": "100ms"})
    berth("deploy", prebuilt.file)
    until(lambda: serving(api)["id"] != build["id"], "it has been made again")
    assert serving(api)["commits"] == [moved]


def test_a_failed_rebuild_leaves_the_last_good_one_serving(berth, api, prebuilt, remote):
    remote.commit({**SETUP, ".berth/setup.sh": hook("wget -qO installed http://site.test/")})
    good = berth.json("deploy", prebuilt.file)["prebuild"]["serving"]
    remote.commit({".berth/setup.sh": hook("echo broken; exit 4")})
    assert "the setup phase of 'app' exited with 4" in failure(
        berth.attempt("agent", "prebuild", "coder"))
    assert states(api) == ["ready", "failed"] and serving(api) == good
    assert "ready, next failed" in berth("agent", "ls")

    remote.git("reset", "--quiet", "--hard", "HEAD~")
    sandbox = api.create(agent="coder")
    assert sandbox.run("cat installed") == "hello from site.test"
    assert "setup" not in phases(sandbox)


@pytest.mark.always_on_docker
def test_one_that_will_not_boot_is_marked_failed_and_the_image_is_used(
        broker, berth, api, prebuilt, remote):
    remote.commit(SETUP)
    build = berth.json("deploy", prebuilt.file)["prebuild"]["serving"]
    for snapshot in broker.home.glob(f"native/snapshots/*{build['id']}"):
        shutil.rmtree(snapshot)
    for tar in broker.home.glob("builds/*/files/workspace.tar"):
        tar.write_bytes(tar.read_bytes()[:5000])

    sandbox = api.create(agent="coder")
    assert sandbox.run("cat /work/built; ls -A ..; git status --short") == "1\napp\n?? installed"
    assert phases(sandbox) == ["clone", "setup", "start"] and "prebuild" not in sandbox.describe()
    build = api.get(f"/v1/builds/{build['id']}")
    assert (build["state"], build["phase"]) == ("failed", "boot")


def test_no_secrets_value_is_in_a_prebuild(broker, berth, api, prebuilt, remote):
    (berth.cwd / "Dockerfile").write_text(
        "FROM base\nRUN git config --system credential.helper store\n")
    berth("image", "build", "storing", ".")
    prebuilt.change(image="storing")
    berth("secret", "set", "NPM_TOKEN", "plain-value-0123")
    berth("secret", "set", "BOUND", GIT_TOKEN, "--host", "site.test", "--agent", "coder")
    prebuilt.change(env=["GIT_TOKEN", "NPM_TOKEN", "BOUND", "MODE=test"])
    signed_in = remote.url.replace("//", f"//{GIT_USER}:$BOUND@")
    remote.commit({".berth/setup.sh": hook(f"env > /work/env; git clone {signed_in} /work/again")})
    assert "setup.sh gets no NPM_TOKEN" in failure(berth.attempt("deploy", prebuilt.file), 0)

    kept = [path.read_bytes() for pattern in ("native/snapshots/**/*", "builds/**/*")
            for path in broker.home.glob(pattern) if path.is_file()]
    assert any(b"BOUND=berth_placeholder" in each and b"MODE=test" in each for each in kept)
    for value in GIT_TOKEN, "plain-value-0123":
        assert not any(value.encode() in content for content in kept)
    sandbox = api.create(agent="coder")
    assert sandbox.run("git -C /work/again fetch && echo $NPM_TOKEN") == "plain-value-0123"


@pytest.mark.native
def test_it_is_made_again_for_a_new_env_and_says_which_secret_it_lacks(
        berth, api, prebuilt, remote):
    remote.commit({".berth/setup.sh": hook("echo $MODE > mode")})
    for mode in "ab":
        prebuilt.change(env=["GIT_TOKEN", f"MODE={mode}"])
        berth("deploy", prebuilt.file)
        sandbox = api.create(agent="coder")
        assert sandbox.run("cat mode") == mode and "setup" not in phases(sandbox)
    berth("secret", "rm", "GIT_TOKEN")
    assert "`berth secret set GIT_TOKEN`" in failure(berth.attempt("agent", "prebuild", "coder"))


@pytest.mark.native
def test_one_sandboxs_small_disk_does_not_fail_it(berth, api, prebuilt, remote):
    remote.commit({".berth/setup.sh": hook("head -c 40000000 /dev/urandom > big || rm big")})
    berth("deploy", prebuilt.file)
    small = api.create(agent="coder", settings={"diskMib": 16})
    assert small.run("ls") == "" and "setup" in phases(small)
    assert states(api) == ["ready"]


@pytest.mark.native
@pytest.mark.parametrize("broker_config", [{"builds": {"poll_interval": "100ms"}}], ids=[""])
def test_a_member_whose_git_hangs_holds_up_nobody_else(berth, api, agent, prebuilt, remote):
    member = add_member(api, "team")
    member.import_image("hanging", archives.tar([
        *archives.busybox_root(), archives.file("bin/git", hook("sleep 600").encode(), 0o755)]))
    profile = {"image": "hanging", "repositories": ["a:b"], "prebuild": {}}
    for name in "ab":
        member.request("PUT", f"/v1/agents/{name}/profile", body=profile)
    until(lambda: states(member) == ["building", "queued"], "the member has its one place")
    for build in member.items("/v1/builds"):
        member.post(f"/v1/builds/{build['id']}/cancel")
    until(member.names, "its branch is being looked up")

    remote.commit(SETUP)
    berth("deploy", prebuilt.file)
    moved = remote.commit({"version": "2\n"})
    until(lambda: serving(api)["commits"] == [moved], "it has followed")
    for name in "ab":
        member.delete(f"/v1/agents/{name}")
    until_empty(member.names, "sandboxes left")


@pytest.mark.native
def test_requests_share_a_prebuild_and_one_that_a_crash_cut_short_is_made_again(
        broker, berth, api, prebuilt, remote):
    remote.commit({".berth/setup.sh": hook("echo begun; sleep 600")})
    berth.spawn("deploy", prebuilt.file)
    build = wait_for_log(api, "begun")
    assert api.post(PREBUILD)["id"] == build["id"]
    remote.commit(SETUP)
    broker.restart(signal.SIGKILL)
    until(lambda: states(api) == ["failed", "ready"], "it has been made again")
    assert not host.running("sleep")


@pytest.mark.native
def test_a_prebuild_has_what_setup_did_to_a_writable_root(berth, api, prebuilt, remote):
    prebuilt.change(rootfs="writable")
    remote.commit({".berth/setup.sh": hook("echo tool > /bin/tool")})
    berth("deploy", prebuilt.file)
    for settings in {}, {"diskMib": 64}:
        sandbox = api.create(agent="coder", settings=settings)
        assert sandbox.run("cat /bin/tool") == "tool" and "setup" not in phases(sandbox)
    other_user = api.create(agent="coder", user="app")
    with refused("hook_failed", mentioning="the setup phase"):
        other_user.exec("true")


def test_a_closed_provider_admits_nothing_new_and_disturbs_nothing(
        broker, berth, api, agent, prebuilt, remote, provider):
    remote.commit(SETUP)
    build = berth.json("deploy", prebuilt.file)["prebuild"]["serving"]
    builder = agent("builder", dockerfile="FROM base\nRUN touch /built\n")
    berth("deploy", builder.file)
    running = api.create(agent="coder")
    pid = running.run("sleep 600 > /dev/null 2>&1 & echo $!")
    opened = broker.config_file.read_text()
    reconfigure(broker, berth, f"{opened}{provider}_prebuilds_enabled: false\n")

    assert api.provider()["prebuildsPaused"] and api.get(PREBUILD)["paused"]
    with refused("prebuilds_paused", mentioning=f"{provider}_prebuilds_enabled: true"):
        api.post(PREBUILD)
    fresh = api.create(agent="coder")
    assert fresh.run("cat /work/built") == "1" and phases(fresh) == ["clone", "setup", "start"]
    assert berth.json("deploy", builder.file)["reused"]
    berth("run", "--agent", "builder", "--", "ls", "/built")
    (builder.context / "more").touch()
    assert "prebuilds are paused" in failure(berth.attempt("deploy", builder.file), 125)
    assert "prebuilds are paused" in failure(
        berth.attempt("run", "--agent", builder.file, "true"), 125)

    for toggle in "off", "on":
        assert "paused" in failure(berth.attempt("agent", "set", "coder", "--prebuild", toggle), 0)
        assert api.get(PREBUILD)["enabled"] == (toggle == "on")
    assert states(api) == ["ready", "ready"] and running.has_process(pid)

    reconfigure(broker, berth, opened)
    again = api.create(agent="coder")
    again.run("true")
    assert again.describe()["prebuild"] == build["id"]
    berth("agent", "set", "coder", "--prebuild", "off")
    assert states(api, agent="coder") == ["superseded"]
    assert again.run("cat installed") == "1"


@pytest.mark.native
@pytest.mark.parametrize("broker_config", [{"native_prebuilds_enabled": False}], ids=[""])
def test_a_toggle_that_was_saved_takes_effect_when_the_provider_opens(
        broker, berth, api, cloner, remote):
    remote.commit(SETUP)
    berth("deploy", cloner.file)
    berth("agent", "set", "coder", "--prebuild", "on")
    berth("deploy", cloner.file)
    assert states(api) == []
    reconfigure(broker, berth, broker.config_file.read_text().replace("false", "true"))
    [build] = until(lambda: api.items("/v1/builds"), "one is queued")
    assert wait_for_end(api, build)["state"] == "ready"

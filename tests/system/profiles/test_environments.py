"""Building, verifying and reusing an agent's environment."""

import json
import shutil
import signal

import pytest

from support import archives, host, programs
from support.agents import failure, hook, small_base, states, wait_for_end, wait_for_log
from support.client import refused
from support.members import add_member
from support.users import OrdinaryUser
from support.wait import until, until_empty

ENDLESS = "FROM base\nRUN echo begun && sleep 600\n"
TOKENS = {"NPM_TOKEN": "from-the-shell", "GITHUB_TOKEN": "too"}


@pytest.mark.always_on_docker
def test_the_example_is_built_once_for_each_change_and_served_only_if_verified(
        berth, api, provider, scratch):
    folder = shutil.copytree(programs.REPOSITORY / "examples/coder", scratch / "example")
    context = folder / "sandbox/toolchain"
    dockerfile, smoke = context / "Dockerfile", context / "smoke.sh"
    deploy = ["deploy", folder / "agent.md", "--provider", provider]

    def toolchain(agent="coder"):
        return berth("run", "--agent", agent, "--provider", provider, "--", "sh", "-c",
                     'echo "$PWD $NPM_TOKEN $(cat /etc/toolchain)"', env=TOKENS)

    assert "`berth deploy` builds it" in failure(
        berth.attempt("run", "--agent", folder / "agent.md", "--provider", provider, "true"), 125)
    first = berth.attempt(*deploy, "--json")
    assert "toolchain 1" in failure(first, 0).splitlines()
    first = json.loads(first.stdout)
    assert not first["reused"]
    assert first["fingerprint"] == berth.json("compile", folder)["fingerprint"]
    assert toolchain() == "/workspace/app from-the-shell toolchain 1\n"
    assert toolchain(folder / "agent.md") == toolchain()

    second = berth.json(*deploy)
    assert second["reused"] and second["build"]["id"] == first["build"]["id"]

    dockerfile.write_text(dockerfile.read_text().replace("toolchain 1", "toolchain 2"))
    assert not berth.json(*deploy)["reused"]
    assert toolchain().endswith("toolchain 2\n")

    dockerfile.write_text(dockerfile.read_text().replace("toolchain 2", "toolchain 3"))
    smoke.write_text(smoke.read_text() + "exit 3\n")
    assert "in its verify phase: verifyCommand './smoke.sh' exited with 3" in failure(
        berth.attempt(*deploy))
    assert toolchain().endswith("toolchain 2\n")
    assert "exited with 3" in failure(
        berth.attempt("run", "--agent", folder / "agent.md", "--provider", provider, "true"), 125)
    assert states(api) == ["superseded", "ready", "failed"]
    until_empty(lambda: api.items("/v1/cleanups"), "cleanups pending")
    assert len([image for image in api.items("/v1/images") if "@" in image["name"]]) == 1


def test_stages_arguments_and_the_bases_settings_carry_into_the_image(berth, api, agent):
    api.import_image("team/app:1", archives.oci_layout(
        archives.busybox_root(), Env=['GREETING=it\'s "$5" \\o/'], WorkingDir="/srv", User="app"))
    dockerfile = """ARG APP=missing
        FROM base AS tools
        ARG WORD
        RUN echo "$WORD" > /made && \\
            # a comment within
            chown 1234 /made && chmod 4755 /made
        FROM $APP AS final
        COPY --from=tools /made /made
        COPY --from=base /usr/bin/git /copied
        COPY . context
        RUN echo "$GREETING" > greeting
        FROM final
        RUN false
        """
    files = {"run.sh": "", "build/junk": "", "build/kept": "", ".dockerignore": "build\n!*/kept\n"}
    environment = {"target": "final", "buildArgs": {"APP": "team/app:1", "WORD": "a b"}}
    coder = agent(dockerfile=dockerfile, files=files, environment=environment)
    (coder.context / "run.sh").chmod(0o700)
    berth("deploy", coder.file)
    sandbox = api.create(agent="coder")
    assert sandbox.run('echo "$GREETING"; cat greeting /made; pwd').splitlines() == [
        'it\'s "$5" \\o/', 'it\'s "$5" \\o/', "a b", "/srv"]
    assert sandbox.description["user"] == ("app" if api.provider()["capabilities"]["switchUser"]
                                           else "10001")
    listing = sandbox.run("ls -A context context/build; stat -c %a context/run.sh /copied")
    assert listing.split() == [
        "context:", "Dockerfile", "build", "run.sh", "context/build:", "kept", "755", "755"]


@pytest.mark.always_on_docker
def test_steps_have_a_sandboxs_limits_and_only_its_grant(berth, agent, world):
    limits = ("cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes "
              "/sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max 2> /dev/null")
    coder = agent(dockerfile=f"""FROM base
        RUN for _ in $(seq 300); do {limits} | grep -qx 77 && break; sleep 0.1; done; {limits}; true
        RUN ! unshare -U true && ! unshare -m true && ! mount -t tmpfs none /srv
        RUN wget -qO- http://site.test/ && echo
        RUN wget -qO- http://other.test/
        """, allow=["site.test"], settings={"memoryMib": 300, "maxProcesses": 77})
    log = failure(berth.attempt("deploy", coder.file))
    assert {str(300 << 20), "77", "hello from site.test"} <= set(log.splitlines())
    assert "was denied other.test" in log.splitlines()[-1]
    assert {request.headers["Host"] for request in world.http.requests} == {"site.test"}

    coder.change(allow=[], environment={"context": "toolchain", "internet": "enabled"})
    assert "hello from other.test" in failure(berth.attempt("deploy", coder.file), 0)
    assert berth.json("compile", coder.file)["egress"] == {"mode": "off"}


def test_no_secret_or_forwarded_variable_reaches_a_build(berth, api, agent):
    berth("secret", "set", "GITHUB_TOKEN", "stored-value")
    coder = agent(dockerfile="FROM base\nARG NPM_TOKEN\nARG GITHUB_TOKEN\nRUN env > /seen\n",
                  env=["NPM_TOKEN", "GITHUB_TOKEN"], allow=["site.test"])
    berth("deploy", coder.file, env={"NPM_TOKEN": "from-the-shell"})
    image = berth.json("deploy", coder.file)["build"]["image"]
    seen = berth("run", "--image", image, "--", "cat", "/seen")
    assert "PATH=" in seen and "from-the-shell" not in seen and "stored-value" not in seen
    assert api.get(f"/v1/images/{image}")["env"] == []


def test_simultaneous_deploys_share_one_build(berth, api, agent):
    agents = [agent(name, dockerfile="FROM base\nRUN true\n") for name in ("a", "b", "c")]
    deploys = [berth.spawn("deploy", each.file) for each in agents]
    assert [deploy.wait() for deploy in deploys] == [0, 0, 0]
    assert states(api) == ["ready"]
    berth("agent", "rm", "a", "b")
    assert states(api) == ["ready"]
    berth("agent", "rm", "c")
    assert states(api) == ["superseded"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_a_broker_that_dies_in_mid_build_leaves_nothing_stuck(broker, berth, api, agent, how):
    coder = agent(dockerfile=ENDLESS)
    deploy = berth.spawn("deploy", coder.file)
    wait_for_log(api, "begun")
    broker.restart(how)
    assert deploy.wait() != 0
    [build] = api.items("/v1/builds")
    assert (build["state"], build["phase"]) == ("failed", "interrupted")
    assert "begun" in api.get(f"/v1/builds/{build['id']}/log")["text"]
    assert api.names() == []
    until_empty(lambda: host.running("sleep"), "steps left running")

    (coder.context / "Dockerfile").write_text("FROM base\nRUN true\n")
    berth("deploy", coder.file, env={"SANDBOX_BROKER_URL": broker.url})


@pytest.mark.parametrize("broker_config", [{"builds": {"max_running": 1}}], ids=[""])
def test_builds_queue_and_end_when_cancelled_or_out_of_time(berth, api, agent):
    first = berth.spawn("deploy", agent("a", dockerfile=ENDLESS).file)
    build = wait_for_log(api, "begun")
    second = berth.spawn("deploy", agent("b", dockerfile=ENDLESS + "RUN true\n",
                                         environment={"timeout": "200ms"}).file)
    until(lambda: [each["needsContext"] for each in api.items("/v1/builds")] == [False, False],
          "the second has its context")
    assert states(api) == ["building", "queued"]
    [workshop] = api.names()
    with refused("forbidden", mentioning=build["id"]):
        api.sandbox(workshop)
    with refused("conflict"):
        api.delete("/v1/images/base")

    berth("build", "cancel", build["id"])
    assert (first.wait(), second.wait()) == (1, 1)
    assert "it was cancelled" in first.stderr.read().decode()
    assert "longer than its timeout of 0.2s" in second.stderr.read().decode()


@pytest.mark.native
def test_a_deploy_gives_up_the_build_that_it_overtakes(berth, api, agent):
    coder = agent(dockerfile=ENDLESS, files={"smoke.sh": "#!/bin/sh\r\n"})
    first = berth.spawn("deploy", coder.file)
    wait_for_log(api, "begun")
    (coder.context / "Dockerfile").write_text("FROM base\nVOLUME /srv\nRUN touch /srv/kept\n")
    berth("deploy", coder.file)
    assert first.wait() == 1 and b"another environment" in first.stderr.read()
    berth("run", "--agent", "coder", "ls", "/srv/kept")

    coder.change(environment={"context": "toolchain", "verifyCommand": "smoke.sh"})
    assert "./smoke.sh has CRLF line ends" in failure(berth.attempt("deploy", coder.file))


def test_an_image_in_use_outlasts_its_build_until_the_sandbox_goes(berth, api, agent):
    coder = agent(dockerfile="FROM base\nRUN echo old > /age\n")
    old = berth.json("deploy", coder.file)["build"]["image"]
    with refused("conflict", mentioning="the agent 'coder'"):
        api.delete(f"/v1/images/{old}")
    berth("create", "dev", "--agent", "coder")
    (coder.context / "Dockerfile").write_text("FROM base\nRUN echo new > /age\n")
    berth("deploy", coder.file)

    until(lambda: [each["inUse"] for each in api.items("/v1/cleanups")] == [True], "it has tried")
    assert "the sandbox 'dev' uses" in failure(berth.attempt("image", "ls"), 0)
    berth("create", "dev", "--agent", "coder")
    assert berth("exec", "dev", "--", "cat", "/age") == "old\n"
    berth("rm", "dev")
    until_empty(lambda: api.items("/v1/cleanups"), "cleanups pending")
    assert old not in berth("image", "ls")


@pytest.mark.docker
def test_cleanup_waits_for_the_provider_that_made_the_image(broker, berth, api, agent, engine):
    image = berth.json("deploy", agent(dockerfile="FROM base\nRUN true\n").file)["build"]

    def tags():
        return [tag for tag in engine.images() if tag.endswith(image["id"])]

    on_docker = broker.config_file.read_text()
    broker.stop()
    broker.config_file.write_text("sandbox_provider: local\n")
    broker.start(DOCKER_HOST=f"unix://{broker.home}/gone.sock")
    there = {"SANDBOX_BROKER_URL": broker.url}
    berth("agent", "rm", "coder", env=there)
    doctor = berth("doctor", env=there)
    assert "1 image is still to be removed from the docker provider" in doctor
    assert "providers.docker" in doctor and "gone.sock" in doctor
    listing = failure(berth.attempt("image", "ls", env=there), 0)
    assert image["image"] in listing and "gone.sock" in listing
    assert tags()

    broker.restart(signal.SIGKILL)
    assert api.provider()["name"] == "local"
    until_empty(lambda: api.items("/v1/cleanups"), "cleanups pending")
    assert not tags()
    broker.config_file.write_text(on_docker)
    broker.restart()


@pytest.mark.native
def test_only_a_context_with_the_builds_fingerprint_is_built(berth, api, agent):
    dockerfile = b"FROM base\nCOPY dir/data /data\n"
    coder = agent(dockerfile=dockerfile, files={"dir/data": "one"})
    profile = berth.json("compile", coder.file)
    build = api.post("/v1/builds", {"profile": profile})

    def send(*entries):
        tar = archives.tar([*entries, archives.file("./Dockerfile", dockerfile, 0o600, owner=5)])
        return api.request("PUT", f"/v1/builds/{build['id']}/context", body=tar).json

    with refused("conflict", mentioning="fingerprint"):
        send(archives.file("dir/data", b"two"))
    with refused("invalid_request", mentioning="twice"):
        send(archives.symlink("dir", "/etc"), archives.file("dir/data", b"one"))
    with refused("not_built", mentioning="under way"):
        api.request("PUT", "/v1/agents/coder/profile", body=profile)
    assert not send(archives.file("dir/data", b"one"))["needsContext"]
    assert wait_for_end(api, build)["state"] == "ready"
    assert api.create(**profile).run("cat /data") == "one"


@pytest.mark.parametrize("line, cause", [
    ("ADD http://site.test/ /page", "Dockerfile:2: ADD would fetch a URL"),
    ("COPY --from=missing:1 /a /a", "only the operator pulls"),
    ("COPY --from=private /a /a", "there is no image private"),
    ("RUN wget -qO- http://site.test/", "was denied site.test"),
])
@pytest.mark.native
def test_a_members_build_gets_nothing_that_the_member_lacks(berth, api, agent, world, line, cause):
    api.import_image("private", archives.tar([archives.file("a")]))
    member = add_member(api, "team")
    member.import_image("base", small_base())
    coder = agent(dockerfile=f"FROM base\n{line}\n", internet="enabled")
    as_member = {"SANDBOX_BROKER_TOKEN": member.token}
    assert cause in failure(berth.attempt("deploy", coder.file, env=as_member))
    assert not world.http.requests and not api.items("/v1/builds")
    (coder.context / "Dockerfile").write_text("FROM base\nRUN true\n")
    berth("deploy", coder.file, env=as_member)


@pytest.mark.native
def test_image_build_names_an_image_that_others_can_start_from(berth):
    assert "not a file, folder or symbolic link" in failure(
        berth.shell("mkfifo pipe && touch Dockerfile && berth image build a ."))
    (berth.cwd / "pipe").unlink()
    (berth.cwd / "Dockerfile").write_text("FROM base\nARG N\nRUN echo $N > /n\n")
    (berth.cwd / "check").write_text(hook("grep 1 /n"))
    build = ["image", "build", "tools", ".", "--verify", "./check", "--build-arg"]
    assert berth(*build, "N=1") == "tools\n"
    failure(berth.attempt(*build, "N=2"))
    (berth.cwd / "Dockerfile").write_text("FROM tools\nRUN echo more >> /n\n")
    berth("image", "build", "tools", ".")
    assert berth("run", "--image", "tools", "--", "cat", "/n") == "1\nmore\n"
    assert [each["state"] for each in berth.json("build", "ls")] == [
        "ready", "failed", "superseded"]


@pytest.mark.native
def test_an_ordinary_user_builds_with_subordinate_ids_and_is_told_without(
        start_broker, scratch, agent, private_berth):
    user = OrdinaryUser(scratch)
    coder = agent(dockerfile="FROM base\nRUN echo made > /made && chown 1234 /made\n")

    def deploy(home, **options):
        broker = start_broker(home=user.home / home, berthd=user.berthd,
                              wrapper=user.logged_in(**options))
        variables = {"SANDBOX_BROKER_URL": broker.url, "SANDBOX_BROKER_TOKEN": broker.token}
        return broker, private_berth.attempt("deploy", coder.file, env=variables)

    assert "need a root user" in failure(deploy("without")[1], 125)
    broker, result = deploy("with", subordinate_ids=True)
    failure(result, 0)
    assert broker.api.create(agent="coder").run("stat -c %u /made") == "1234"

"""deploy/compose, built from the .deb and brought up on an engine that has no registry."""

import json
import os
import shutil
import subprocess

import pytest

from support import base_image, needs, programs
from support.berthd_image import debian_for, make_package, output
from support.checking import not_held

pytestmark = pytest.mark.docker

TOKEN = "the-token-of-this-test"
BASE = "berthd-base"


def compose_command():
    """Debian 12 has only Compose v1."""
    if subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0 \
            and not shutil.which("micromamba"):
        return ["docker", "compose"]
    needs.programs("micromamba")
    prefix = base_image.cached("compose", lambda path: output(
        "micromamba", "create", "-y", "-p", path, "-c", "conda-forge", "docker-compose"))
    return [prefix / "bin/docker-compose"]


@pytest.fixture
def compose(engine, scratch):
    folder = shutil.copytree(programs.REPOSITORY / "deploy", scratch / "deploy") / "compose"
    package = make_package(scratch / "build/package")
    command = compose_command()
    env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "DOCKER_HOST": engine.url,
           "DOCKER_BUILDKIT": "0", "DOCKER_SOCKET": str(engine.socket), "BERTHD_BASE": BASE,
           "SANDBOX_BROKER_TOKEN": TOKEN}

    def compose(*args):
        return output(*command, *args, cwd=folder, env=env, stdin=subprocess.DEVNULL)

    compose.config_file = folder / "berth.yaml"
    before = engine.containers(), engine.volumes(), engine.images()
    engine("import", debian_for(package), BASE)
    yield compose
    compose("--profile", "sandbox", "down", "--volumes")
    for image in engine.images() - before[2]:
        engine("rmi", image)
    assert (engine.containers(), engine.volumes()) == before[:2]


@pytest.mark.full
def test_the_stack_runs_sandboxes_and_keeps_the_broker_from_them(engine, compose):
    def berth(*args):
        return compose("--profile", "sandbox", "exec", "-T", "berthd", "berth", *args)

    assert compose("config", "--services") == ""
    compose("--profile", "sandbox", "up", "--detach", "--wait")
    assert berth("run", "--", "sh", "-c", "id -u; ls /sys/class/net").split() == ["10001", "lo"]

    containers = {each["Labels"]["com.docker.compose.service"]: each
                  for each in engine.get("/containers/json?all=1")}
    assert [name for name, each in containers.items() if "docker.sock" in json.dumps(each)] == [
        "berthd"]
    assert [each["Ports"] for each in containers.values()] == [[], []]
    assert engine.get("/networks/berth-sandboxes")["Internal"]

    # An application needs only the URL and the token.
    assert "sandboxes" in engine(
        "run", "--rm", "--network", "berth_default", "berth-base", "curl", "-sf",
        "-H", f"Authorization: Bearer {TOKEN}", "http://berthd:7411/v1/status")

    berth("create", "kept")
    berth("exec", "kept", "--", "sh", "-c", "echo intact > /tmp/file")
    config = compose.config_file.read_text()
    compose.config_file.write_text(config.replace("#providers", "providers"))
    compose("--profile", "sandbox", "up", "--detach", "--wait", "--force-recreate")
    assert berth("exec", "kept", "--", "cat", "/tmp/file") == "intact"
    berth("rm", "kept")

    verdicts = not_held(json.loads(berth("check", "--accept-exposures", "--json")))
    assert verdicts["neighbour"] == "exposed" and "broker" not in verdicts
    berth("image", "rm", "base")

"""Pulls, from a real registry on the world's own loopback."""

import contextlib
import socket
import subprocess

import pytest
import yaml

from support import archives, base_image, debian, needs, users
from support.agents import failure, states
from support.members import add_member
from support.wait import until

REGISTRY = "localhost:5000"
IMAGE = f"{REGISTRY}/team/tools:1"
PASSWORD = "registry-password"


@pytest.fixture(scope="module")
def registry_program(tmp_path_factory):
    def fetch(folder):
        scratch = tmp_path_factory.mktemp("apt")
        debian.unpack(debian.apt_in(scratch), "docker-registry", scratch, folder)

    needs.programs("apt-get", "htpasswd", "skopeo")
    return base_image.cached("registry", fetch) / "usr/bin/docker-registry"


@pytest.fixture(autouse=True)
def registry(registry_program, world, scratch):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", 5000)) == 0

    subprocess.run(["htpasswd", "-Bbc", scratch / "users", "ci", PASSWORD], check=True)
    (scratch / "registry.yaml").write_text(yaml.safe_dump({
        "version": "0.1", "http": {"addr": "127.0.0.1:5000"},
        "storage": {"filesystem": {"rootdirectory": str(scratch / "registry")}},
        "auth": {"htpasswd": {"realm": "test", "path": str(scratch / "users")}}}))
    layout = archives.extract(archives.oci_layout(archives.busybox_root(), Env=["FROM=registry"]),
                              scratch / "layout")
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(
            [registry_program, "serve", scratch / "registry.yaml"],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        stack.callback(server.kill)
        until(is_listening, "the registry listens")
        subprocess.run(["skopeo", "copy", "--quiet", "--dest-tls-verify=false", "--dest-creds",
                        f"ci:{PASSWORD}", f"oci:{layout}", f"docker://{IMAGE}"], check=True)
        yield


def sign_in(berth):
    berth("secret", "set", "REGISTRY_PASSWORD", PASSWORD, "--host", REGISTRY, "--username", "ci")


def test_the_operator_pulls_with_a_secret_that_is_bound_to_the_registry(broker, berth, api):
    pull = ["image", "pull", IMAGE, "--name", "tools"]
    assert f"--host {REGISTRY} --username" in failure(berth.attempt(*pull))
    sign_in(berth)
    log = failure(berth.attempt(*pull), 0)
    assert "Copying blob" in log and PASSWORD not in log + broker.log()
    assert berth("run", "--image", "tools", "--", "sh", "-c", "echo $FROM") == "registry\n"
    assert "manifest unknown" in failure(berth.attempt("image", "pull", f"{IMAGE}0"))
    assert states(api) == ["failed", "ready", "failed"]

    member = {"SANDBOX_BROKER_TOKEN": add_member(api, "team").token}
    assert "only the operator pulls" in failure(berth.attempt(*pull, env=member), 125)
    berth("--owner", "team", *pull)
    berth("run", "--image", "tools", "true", env=member)


def test_a_deploy_pulls_the_images_that_it_lacks(berth, agent):
    sign_in(berth)
    berth("deploy", agent("named", image=IMAGE).file)
    berth("agent", "rm", "named")
    berth("image", "rm", IMAGE)
    berth("deploy", agent(dockerfile=f"FROM {IMAGE}\nRUN echo $FROM > /from\n").file)
    assert berth("run", "--agent", "coder", "cat", "/from") == "registry\n"


@pytest.mark.native
def test_a_broker_that_has_given_up_root_pulls_and_builds(
        start_broker, scratch, agent, private_berth):
    user = users.OrdinaryUser(scratch)
    broker = start_broker({"run_as": users.NAME}, home=user.home, berthd=user.berthd,
                          wrapper=user.known(), env={"HOME": "/root"})
    private_berth.env.update(SANDBOX_BROKER_URL=broker.url, SANDBOX_BROKER_TOKEN=broker.token)
    assert "if it needs a login" in failure(private_berth.attempt("image", "pull", IMAGE))
    sign_in(private_berth)
    private_berth("deploy", agent(dockerfile=f"FROM {IMAGE}\nRUN echo $FROM > /from\n").file)
    assert broker.api.create(agent="coder").run("cat /from") == "registry"

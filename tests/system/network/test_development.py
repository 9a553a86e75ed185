"""VMs with repositories, builds and containers, all of which need a network."""

import pytest

from support import needs
from support.agents import GIT_TOKEN, GIT_USER, Agent, Remote, hook, small_base
from support.archives import busybox_root, tar
from support.cli import Cli
from support.egress import allowing, grant, verdicts

pytestmark = [pytest.mark.vm, pytest.mark.full]


@pytest.fixture
def vm_stock(vm_stock):
    vm_stock.add_image("dev")
    return vm_stock


def test_a_vm_clones_its_repository_and_its_containers_have_its_grant(world, api, berth):
    remote = Remote(world)
    remote.commit({".berth/setup.sh": hook("echo setting up")})
    berth("secret", "set", "GIT_TOKEN", GIT_TOKEN)
    result = berth.attempt("up", "--vm", "--repo", remote.url, "--ref", "main",
                           "--repo-secret", "GIT_TOKEN", "--repo-user", GIT_USER)
    assert result.returncode == 0, result.stderr.decode()
    assert b"==> clone" in result.stderr and b"setting up" in result.stderr

    sandbox = api.sandbox("dev")
    assert sandbox.describe()["egress"] == allowing("site.test")
    assert sandbox.run("git branch --show-current") == "main"
    sandbox.write("/tmp/image.tar", tar(busybox_root()))
    with api.patient():
        sandbox.run("docker import /tmp/image.tar local")
        sandbox.run("docker run -d --name web -p 8080:80 local busybox httpd -f -h /etc")

    def fetches(host):
        fetched = sandbox.exec(f"docker exec web busybox wget -qO- http://{host}/")
        return "hello from" in fetched["stdout"]

    assert fetches("site.test") and not fetches("other.test")
    assert verdicts(sandbox, "other.test") == {"not_granted"}
    grant(sandbox, allowing("other.test"))
    assert fetches("other.test") and not fetches("site.test")
    assert "app:x:1234" in sandbox.run("curl -fsS 127.0.0.1:8080/passwd")


def test_a_profile_is_built_on_native_and_its_prebuild_and_forks_boot_as_vms(
        world, start_broker, scratch):
    needs.programs("buildah")
    broker = start_broker({"allowed_providers": ["vm", "native"]})
    broker.api.import_image("small", small_base())
    remote = Remote(world)
    remote.commit({".berth/setup.sh": hook("echo set up >> /work/log; sleep 600 &> /dev/null &"),
                   ".berth/start.sh": hook("echo started >> /work/log")})
    agent = Agent(scratch, dockerfile="FROM small\nRUN echo built > /mark\n", adapter="vm",
                  env=["GIT_TOKEN"], allow=["site.test"], repositories=[remote.entry()],
                  prebuild=True)
    variables = {"SANDBOX_BROKER_URL": broker.url, "SANDBOX_BROKER_TOKEN": broker.token}
    with Cli(scratch, variables) as berth:
        berth("secret", "set", "GIT_TOKEN", GIT_TOKEN)
        prebuild = berth.json("deploy", agent.file)["prebuild"]["serving"]

    sandbox = broker.api.create(agent="coder")
    assert sandbox.run("cat /mark /work/log") == "built\nset up\nstarted"
    assert sandbox.is_vm and sandbox.describe()["prebuild"] == prebuild["id"]
    assert sandbox.states_of("sleep") == []
    # It has the processes that start.sh left, so that does not run again.
    assert sandbox.fork()[0].run("cat /work/log") == "set up\nstarted"

"""A development machine's repository, and its containers' way out."""

import pytest

from support.agents import GIT_TOKEN, GIT_USER, Remote, hook
from support.archives import busybox_root, tar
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

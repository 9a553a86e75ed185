"""The limits of docs/limits.md on agent.md, its profile and its Dockerfile, at and just past."""

import pytest

from support import archives
from support.agents import Agent
from support.client import refused
from support.data import MIB
from support.wait import until

pytestmark = pytest.mark.native

KIB = 1024
# No build can start from the host image, so one that is accepted ends before it pulls or runs.
FROM = "FROM host\n"


@pytest.fixture(autouse=True)
def bounded_memory(broker):
    with broker.flat_memory():
        yield


def front_matter(size):
    """The newline that ends its opening line counts."""
    return "---" + "\nsandbox: coding\n#".ljust(size - 1, "x") + "\n---\n"


DOCKERFILES = [
    (2000, "2000 instructions", lambda n: FROM + "RUN true\n" * (n - 1)),
    (60 * KIB, "60 KiB", lambda n: FROM + "RUN ".ljust(n, "x")),
    (16, "16 images", lambda n: FROM + "".join(f"FROM i{number}\n" for number in range(1, n))),
]


def test_a_dockerfile(api, berth, scratch):
    def failure_of(dockerfile):
        profile = berth.json("compile", Agent(scratch, dockerfile=dockerfile).file)
        url = "/v1/builds/" + api.post("/v1/builds", {"profile": profile})["id"]
        context = archives.tar([archives.file("Dockerfile", dockerfile.encode())])
        api.request("PUT", f"{url}/context", body=context)
        until(lambda: api.get(url)["state"] == "failed", "the build ends")
        return str(api.get(url))

    for most, words, dockerfile in DOCKERFILES:
        assert words in failure_of(dockerfile(most + 1))
        assert "host image" in failure_of(dockerfile(most))
    largest = (FROM + "#").ljust(MIB, "x")
    assert "host image" in failure_of(largest)
    with refused("too_large", mentioning="1 MiB"):
        failure_of(largest + "x")


@pytest.mark.parametrize("path, most, words, content", [
    ("agent.md", 16 * MIB, "16777216 bytes", lambda n: front_matter(30).ljust(n, "x")),
    ("agent.md", 256 * KIB, "256 KiB", front_matter),
    ("sandbox/coding.yaml", 256 * KIB, "262144 bytes", lambda n: "env: []\n#".ljust(n, "x")),
    ("sandbox/toolchain/.dockerignore", 2000, "2000 rules", lambda n: "name\n" * n)],
    ids=["agent.md", "front matter", "profile", ".dockerignore"])
def test_a_file_that_is_compiled(private_berth, scratch, path, most, words, content):
    agent = Agent(scratch, dockerfile=FROM)
    (agent.folder / path).write_text(content(most))
    private_berth("compile", agent.file)
    (agent.folder / path).write_text(content(most + 1))
    result = private_berth.attempt("compile", agent.file)
    assert result.returncode != 0 and words in result.stderr.decode()

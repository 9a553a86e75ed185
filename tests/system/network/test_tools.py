"""The programs that agents use, unchanged, in a hardened sandbox with one allowed host."""

import subprocess

import pytest

from support.egress import allowing, verdicts
from support.servers import GIT_ACCOUNT

USER, TOKEN = GIT_ACCOUNT.split(":")
REMOTE = "https://site.test/git/project.git"
COMMIT = "git -c user.name=agent -c user.email=agent@site.test commit --quiet"


@pytest.fixture
def sandbox(api):
    return api.create(egress=allowing("site.test"))


@pytest.fixture
def git(world):
    """Runs git in the repository that the test host serves."""
    def run(*arguments):
        return subprocess.check_output(["git", "-C", repository, *arguments], text=True).strip()

    repository = world.folder / "project.git"
    repository.mkdir()
    run("init", "--quiet", "--bare", "--initial-branch=main")
    return run


def test_curl_and_python_fetch_it(sandbox):
    for url in ("http://site.test/", "https://site.test/"):
        assert sandbox.run(["curl", "-sS", url]) == "hello from site.test"
        script = f"import urllib.request as web; print(web.urlopen('{url}').read().decode())"
        assert sandbox.run(["python3", "-c", script]) == "hello from site.test"


@pytest.mark.native
def test_node_fetches_it_though_it_ignores_proxy_variables(sandbox):
    script = "fetch('https://site.test/').then(reply => reply.text()).then(console.log)"
    assert sandbox.run(["node", "-e", script]) == "hello from site.test"


def test_pip_installs_from_it(sandbox):
    sandbox.run("pip install --target packages --index-url https://site.test/simple hello",
                env={"PIP_CONFIG_FILE": "/dev/null", "PIP_DISABLE_PIP_VERSION_CHECK": "1"})
    assert sandbox.run("PYTHONPATH=packages packages/bin/pip-hello") == "hello from pip"


def test_npm_installs_from_it(sandbox):
    sandbox.run("npm install --no-audit --no-update-notifier "
                "--registry https://site.test/npm hello")
    assert sandbox.run("node_modules/.bin/npm-hello") == "hello from npm"


def test_git_clones_and_pushes_with_a_token_that_it_never_holds(api, berth, git):
    berth("secret", "set", "GIT_TOKEN", "--host", "site.test", "--username", USER,
          input=f"{TOKEN}\n".encode())
    without = api.create(egress=allowing("site.test"))
    assert not without.succeeds(f"git clone {REMOTE}", env={"GIT_TERMINAL_PROMPT": "0"})

    sandbox = api.create(egress=allowing("site.test"), secrets=["GIT_TOKEN"])
    # Over a megabyte, so that git sends it in chunks.
    sandbox.run(f"git clone {REMOTE} . && head -c 3M /dev/urandom > data && git add data && "
                f"{COMMIT} -m first && git push origin HEAD:main")
    assert git("rev-parse", "main") == sandbox.run("git rev-parse HEAD")
    sandbox.run(f"git clone {REMOTE} /work/again && cmp data /work/again/data")
    assert "credential_added" in verdicts(sandbox, "site.test")
    assert TOKEN not in sandbox.run("env; cat .git/config; GIT_TRACE_CURL=1 git fetch 2>&1")


def test_git_can_send_the_placeholder_as_its_password(api, berth, git):
    berth("secret", "set", "GIT_TOKEN", TOKEN, "--host", "site.test")
    sandbox = api.create(egress=allowing("site.test"), secrets=["GIT_TOKEN"])
    sandbox.run(f"git clone https://{USER}:$GIT_TOKEN@site.test/git/project.git . && "
                f"{COMMIT} --allow-empty -m first && git push origin HEAD:main")
    assert git("log", "--format=%s", "main") == "first"

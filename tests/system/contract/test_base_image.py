"""images/base: its tools work offline in a hardened sandbox, with no options."""

import struct

import pytest

from support import base_image, needs
from support.packages import WHEEL_NAME, npm_package, wheel

PAGE = b"<body style='margin: 0; font: 90px sans-serif'>berth"


def takes_a_screenshot(sandbox):
    def screenshot(page):
        sandbox.write("page.html", page)
        sandbox.run("chromium --headless --screenshot --window-size=640,480 page.html")
        return sandbox.read("screenshot.png")

    picture = screenshot(PAGE)
    assert picture.startswith(b"\x89PNG") and struct.unpack(">II", picture[16:24]) == (640, 480)
    # Without a font, text draws nothing.
    assert len(picture) > len(screenshot(b"<body>")) + 1000


def installs_with_pip(sandbox):
    sandbox.write(WHEEL_NAME, wheel())
    sandbox.run("pip install --no-index --find-links . hello")
    assert sandbox.run("command -v pip-hello; pip-hello").split("\n") == [
        "/work/.local/bin/pip-hello", "hello from pip"]
    assert sandbox.run(["bash", "-lc", "pip-hello"]) == "hello from pip"
    sandbox.run("python -m venv env && env/bin/pip install --no-index --find-links . hello")
    assert sandbox.run("env/bin/pip-hello") == "hello from pip"


def installs_with_npm(sandbox):
    sandbox.write("hello.tgz", npm_package())
    sandbox.run("npm install --offline ./hello.tgz && npm install --offline -g ./hello.tgz")
    assert sandbox.run("node_modules/.bin/npm-hello") == "hello from npm"
    assert sandbox.run("command -v npm-hello") == "/work/.local/bin/npm-hello"


def commits_with_git(sandbox):
    sandbox.run("git init repo && cd repo && touch file && git add file && git commit -m first")
    assert sandbox.run("git -C repo log --format=%s") == "first"


# One test, since importing the image takes longer than all of these.
@pytest.mark.native
def test_the_tools_work_with_the_defaults(api, capabilities):
    needs.capability(capabilities, "images")
    base_image.import_into(api)
    sandbox = api.create(image="base")
    assert sandbox.run("id -un; touch /usr/file || echo read-only") == "sandbox\nread-only"
    assert sandbox.run("echo '{\"a\": 7}' | jq .a | rg 7 | awk '{print $1 * 6}'") == "42"
    sandbox.run("curl --version && ps && less --version && ls /etc/ssl/certs/ca-certificates.crt")
    sandbox.run("head -c 200M /dev/zero > /dev/shm/large")
    takes_a_screenshot(sandbox)
    installs_with_pip(sandbox)
    installs_with_npm(sandbox)
    commits_with_git(sandbox)

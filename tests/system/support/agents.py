"""Agents' folders, the repositories that they name, and an image that can clone those."""

import functools
import re
import shutil
import subprocess
from pathlib import Path

import yaml

from support import archives, needs
from support.servers import GIT_ACCOUNT
from support.wait import until

GIT_USER, GIT_TOKEN = GIT_ACCOUNT.split(":")


@functools.cache
def small_base():
    """A tar of busybox and this host's git, which imports in a moment."""
    needs.programs("busybox", "git")
    helpers = subprocess.check_output(["git", "--exec-path"], text=True).strip()
    programs = [shutil.which("git"), f"{helpers}/git-remote-http", f"{helpers}/git-remote-https"]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
    return archives.tar([
        *archives.busybox_root(),
        *archives.other_applets(),
        *(archives.file(path[1:], Path(path).read_bytes(), 0o755)
          for path in {*programs, *libraries}),
        archives.folder("usr/share/git-core/templates")])


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(0o755 if name.endswith(".sh") else 0o644)


class Agent:
    """A folder with an agent.md, its profile, and perhaps a context."""

    def __init__(self, parent, name="coder", dockerfile=None, files=None, **profile):
        self.name = name
        self.folder = parent / name
        self.file = self.folder / "agent.md"
        self.context = self.folder / "sandbox/toolchain"
        self.profile = {}
        write_files(self.folder, {"agent.md": "---\nsandbox: coding\n---\nBe brief.\n",
                                  "sandbox/coding.yaml": ""})
        if dockerfile:
            write_files(self.context, {"Dockerfile": dockerfile, **(files or {})})
            profile["environment"] = {"context": "toolchain", **profile.get("environment", {})}
        self.change(**profile)

    def change(self, **keys):
        self.profile.update(keys)
        (self.folder / "sandbox/coding.yaml").write_text(yaml.safe_dump(self.profile))


class Remote:
    """A repository that the world's test host serves to whoever has GIT_ACCOUNT."""

    def __init__(self, world, name="app"):
        self.folder = world.folder / name
        self.url = f"https://site.test/git/{name}/.git"
        self.folder.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@site.test"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.folder,
                                       text=True).strip()

    def commit(self, files):
        write_files(self.folder, files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "change")
        return self.git("rev-parse", "HEAD")

    def entry(self, **fields):
        return {"url": self.url, "credential": "GIT_TOKEN", "username": GIT_USER, **fields}


def hook(script):
    return f"#!/bin/sh\n{script}\n"


def phases(sandbox):
    return [step["phase"] for step in sandbox.api.get(f"{sandbox.url}/hooks")["steps"]]


def states(api, **query):
    """Of the builds, oldest first."""
    return [build["state"] for build in reversed(api.items("/v1/builds", **query))]


def wait_for_log(api, text):
    """Returns the newest build, once its log has that line."""
    def logged():
        builds = api.items("/v1/builds")
        page = builds and api.get(f"/v1/builds/{builds[0]['id']}/log")
        return page and text in page["text"].splitlines() and page["build"]

    return until(logged, f"a build has logged {text}")


def wait_for_end(api, build):
    offset = 0
    while not (page := api.get(f"/v1/builds/{build['id']}/log", offset=offset,
                               waitMs=30_000))["ended"]:
        offset = page["nextOffset"]
    return page["build"]


def failure(result, status=1):
    """The error output of a call that must end with this status."""
    assert result.returncode == status, result.stderr
    return result.stderr.decode()

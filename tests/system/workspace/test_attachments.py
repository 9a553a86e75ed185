"""/files shows the attachments that the application supplied."""

import hashlib
import os
import socket
from urllib.parse import quote

import pytest

from support import data, host
from support.client import read_to_end, refused
from support.sandbox import exact


def url_of(sandbox, name):
    return f"{sandbox.url}/attachments/{quote(name, safe='')}"


def attach(sandbox, name, content=b""):
    return sandbox.api.request("PUT", url_of(sandbox, name), body=content).json


def attached(sandbox):
    """The sizes by name, which must be the same in the API's list and in the sandbox."""
    listed, found = ({exact(entry, "name"): entry["size"] for entry in entries} for entries in (
        sandbox.api.items(f"{sandbox.url}/attachments", limit=2), sandbox.list("/files")))
    assert listed == found
    return listed


def test_attachments_of_any_name_start_no_machine(sandbox):
    names = data.AWKWARD_NAMES.values()
    for name in names:
        assert exact(attach(sandbox, name, name), "name") == name
    assert (sandbox.state(), host.running("berth-guest")) == ("created", [])
    assert attached(sandbox) == {name: len(name) for name in names}
    for name in names:
        assert sandbox.read(b"/files/" + name) == name
        sandbox.api.delete(url_of(sandbox, name))
    assert attached(sandbox) == {}


@pytest.mark.native
def test_a_name_cannot_be_a_path(sandbox):
    for name in ("..", ".", "../up", "a/b", "nul\0", "n" * 256):
        with refused("invalid_request"):
            attach(sandbox, name)
    attach(sandbox, "...")
    assert attached(sandbox) == {b"...": 0}


@pytest.mark.native
def test_the_command_line_attaches_replaces_and_removes(sandbox, berth):
    odd = os.fsdecode(b"caf\xe9 #1?.txt")
    (berth.cwd / "in").mkdir()
    (berth.cwd / "in/spec.md").write_bytes(b"first")
    (berth.cwd / odd).write_bytes(data.ALL_BYTES)
    assert berth("attach", sandbox.name, "in/spec.md", odd).startswith("/files/spec.md\n")
    assert sandbox.read(b"/files/" + os.fsencode(odd)) == data.ALL_BYTES

    (berth.cwd / "spec.md").write_bytes(b"later")
    berth("attach", sandbox.name, "spec.md")
    berth("attach", sandbox.name, "--remove", odd)
    assert sandbox.run("cat ../files/*") == "later"
    for arguments in (["--remove", odd], ["missing"], ["in"]):
        assert berth.attempt("attach", sandbox.name, *arguments).returncode == 125
    assert attached(sandbox) == {b"spec.md": 5}


def test_a_large_attachment_takes_little_memory(broker, sandbox, large_size):
    sandbox.run(["true"])
    with broker.flat_memory():
        assert attach(sandbox, "large", data.blocks(large_size))["size"] == large_size
    digest = hashlib.md5()
    for block in data.blocks(large_size):
        digest.update(block)
    assert sandbox.run("md5sum < ../files/large").split()[0] == digest.hexdigest()


@pytest.mark.native
def test_an_upload_that_is_cut_off_changes_nothing(sandbox):
    attach(sandbox, "spec", b"whole")
    with sandbox.api.sent("PUT", url_of(sandbox, "spec"), body=b"half",
                          headers={"Content-Length": "8"}) as connection:
        connection.sock.shutdown(socket.SHUT_WR)
        read_to_end(connection.sock)
    assert sandbox.read("/files/spec") == b"whole"


@pytest.mark.native
def test_the_quota_counts_bytes_and_files_after_a_replacement(start_broker):
    sandbox = start_broker({"attachments": {"max_size": 10, "max_files": 2}}).api.create()
    attach(sandbox, "a", b"a" * 6)
    for size in (5, 11):
        with refused("quota_exceeded", mentioning="10 B"):
            attach(sandbox, "b", b"b" * size)
    attach(sandbox, "b", b"b" * 4)
    attach(sandbox, "a", b"A" * 6)
    with refused("quota_exceeded", mentioning="quota of 2"):
        attach(sandbox, "c")
    sandbox.api.delete(url_of(sandbox, "a"))
    with refused("file_not_found"):
        sandbox.api.delete(url_of(sandbox, "a"))
    attach(sandbox, "c")
    assert attached(sandbox) == {b"b": 4, b"c": 0}

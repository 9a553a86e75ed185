"""Large, slow and broken transfers, and whole folders."""

import hashlib
import http.client
import os
import socket
import time

import pytest

from support import archives, data
from support.archives import file, folder, hard_link, symlink, tar
from support.client import Problem, read_to_end, refused
from support.wait import until


def test_a_large_file_goes_up_and_down_in_flat_memory(broker, api, sandbox, large_size):
    with broker.flat_memory():
        assert sandbox.write("big", data.blocks(large_size))["size"] == large_size
        with api.sent("GET", f"{sandbox.url}/files", {"path": "big"}) as connection:
            download = connection.getresponse()
            for number, block in enumerate(data.blocks(large_size)):
                same = download.read(len(block)) == block
                assert same, f"block {number} differs"
            assert download.read() == b""


def test_a_large_folder_goes_down_and_up_in_flat_memory(broker, api, sandbox, large_size):
    sandbox.write("from/big", data.blocks(large_size))
    with broker.flat_memory():
        with api.sent("GET", f"{sandbox.url}/files/archive", {"path": "from"}) as connection:
            download = connection.getresponse()
            sandbox.write_folder("to", iter(lambda: download.read(data.MIB), b""))
    sandbox.run("cmp from/big to/big")


@pytest.mark.parametrize("framing, prefix", [({"Content-Length": "16777216"}, b""),
                                             ({"Transfer-Encoding": "chunked"}, b"1000000\r\n")],
                         ids=["sized", "chunked"])
def test_an_upload_cut_off_halfway_leaves_the_old_file(api, sandbox, framing, prefix):
    sandbox.write("file", b"old")
    body = prefix + bytes(8 * data.MIB)
    with api.sent("PUT", f"{sandbox.url}/files", {"path": "file"}, body, framing) as upload:
        assert sandbox.read("file") == b"old"
        upload.sock.shutdown(socket.SHUT_WR)
        assert b" 200 " not in read_to_end(upload.sock)[:20]
    until(lambda: sandbox.names() == ["file"], "no partial file is left")
    assert sandbox.read("file") == b"old"


def test_a_stalled_upload_times_out_and_a_slow_one_does_not(start_broker):
    api = start_broker({"http": {"stall_timeout": "1s", "header_timeout": "1s"}}).api
    sandbox = api.create()
    sandbox.write("stalled", b"old")

    def trickle():
        for _ in range(30):
            time.sleep(0.05)
            yield b"x"

    with api.sent("PUT", f"{sandbox.url}/files", {"path": "stalled"}, b"half",
                  {"Content-Length": "8"}) as stalled:
        assert sandbox.write("slow", trickle())["size"] == 30
        assert b" 200 " not in read_to_end(stalled.sock)[:20]
    assert sandbox.read("stalled") == b"old"


def test_a_download_keeps_to_the_version_it_began_with(api, sandbox):
    content = b"".join(data.blocks(32 * data.MIB))
    sandbox.write("file", content)
    with api.sent("GET", f"{sandbox.url}/files", {"path": "file"}) as connection:
        download = connection.getresponse()
        sandbox.write("file", b"replaced")
        assert hashlib.sha256(download.read()).digest() == hashlib.sha256(content).digest()


@pytest.mark.parametrize("route, path", [("files", "big"), ("files/archive", ".")])
def test_a_download_that_breaks_cannot_be_taken_for_whole(api, sandbox, route, path):
    sandbox.run("truncate -s 256M big")
    with api.sent("GET", f"{sandbox.url}/{route}", {"path": path}) as connection:
        download = connection.getresponse()
        assert download.status == 200
        sandbox.remove()
        with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
            download.read()


def test_a_folder_keeps_modes_links_and_empty_folders_both_ways(sandbox):
    sandbox.write_folder("new/tree", tar([
        file("bin/tool", b"#!/bin/sh\necho ran\n", 0o755), file("secret", b"s", 0o600),
        folder("empty", 0o700), symlink("link", "bin/tool"), symlink("dangling", "/nowhere"),
        folder("locked", 0o555), file("locked/inside", b"i"),
    ]))
    assert sandbox.run(["new/tree/link"]) == "ran"
    found = archives.members(sandbox.read_folder("new/tree"))
    assert [found[name][0].mode for name in ("bin/tool", "secret", "empty", "locked")] == [
        0o755, 0o600, 0o700, 0o555]
    assert (found["link"][0].linkname, found["dangling"][0].linkname) == ("bin/tool", "/nowhere")
    assert found["locked/inside"][1] == b"i"


def test_a_folder_merges_into_what_is_there(sandbox):
    sandbox.run("echo old > kept; echo old > replaced")
    sandbox.write_folder(".", tar([file("replaced", b"new\n")]))
    assert sandbox.run("cat kept replaced") == "old\nnew"


def test_awkward_names_survive_in_folders(sandbox):
    names = {os.fsdecode(name): name for name in data.AWKWARD_NAMES.values()}
    sandbox.write_folder("tree", tar(file(text, name) for text, name in names.items()))
    for name in names.values():
        assert sandbox.read(b"tree/" + name) == name
    found = archives.members(sandbox.read_folder("tree"))
    assert {text: content for text, (_, content) in found.items() if text != "."} == names


@pytest.mark.parametrize("entries", [
    [file("../outside", b"changed")],
    [symlink("up", ".."), file("up/outside", b"changed")],
    [symlink("link", "../outside"), file("link", b"changed")],
    [hard_link("link", "../outside"), file("link", b"changed")],
], ids=["dot-dot", "through-link", "onto-link", "hard-link"])
def test_an_archive_writes_nothing_outside_its_folder(sandbox, entries):
    sandbox.write("outside", b"original")
    try:
        sandbox.write_folder("inside", tar(entries))
    except Problem as problem:
        assert problem.document["status"] < 500
    assert sandbox.read("outside") == b"original"


def test_a_damaged_archive_is_refused_and_leaves_old_files_whole(sandbox):
    sandbox.write("file", b"old")
    for damaged in (tar([file("file", bytes(100_000))])[:50_000], b"not a tar" * 1000):
        with refused("invalid_request"):
            sandbox.write_folder(".", damaged)
    assert (sandbox.names(), sandbox.read("file")) == (["file"], b"old")


def test_a_folder_upload_that_is_cut_off_leaves_no_partial_file(api, sandbox):
    archive = tar([file("whole", b"w"), file("partial", bytes(8 * data.MIB))])
    with api.sent("PUT", f"{sandbox.url}/files/archive", {"path": "."}, archive[:4 * data.MIB],
                  {"Content-Length": str(len(archive))}):
        until(lambda: len(sandbox.names()) == 2, "both files have begun")
    until(lambda: sandbox.names() == ["whole"], "the partial file is gone")


def test_a_folder_that_cannot_be_read_whole_is_refused_with_the_file(sandbox):
    sandbox.write("tree/deep/locked", b"secret")
    assert "deep/locked" in archives.members(sandbox.read_folder("tree"))
    sandbox.chmod("tree/deep/locked", "0000")
    if sandbox.succeeds("cat tree/deep/locked"):
        pytest.skip("the sandbox's user may read anything")
    with refused("permission_denied", mentioning="tree/deep/locked"):
        sandbox.read_folder("tree")


def test_a_proxy_that_speaks_http_1_0_gets_a_folder_without_chunks(api, sandbox):
    sandbox.write("file", b"content")
    with api.connect() as connection:
        connection.sendall(f"GET {sandbox.url}/files/archive?path=. HTTP/1.0\r\n"
                           f"Authorization: Bearer {api.token}\r\n\r\n".encode())
        body = read_to_end(connection).partition(b"\r\n\r\n")[2]
    assert archives.members(body)["file"][1] == b"content"

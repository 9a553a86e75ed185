"""File calls on single files and folders."""

import pytest

from support import data
from support.client import refused
from support.sandbox import as_bytes, exact


def read_range(sandbox, byte_range):
    return sandbox.api.request("GET", f"{sandbox.url}/files", {"path": "digits"},
                               headers={"Range": f"bytes={byte_range}"})


@pytest.mark.parametrize("content", [b"", data.ALL_BYTES], ids=["empty", "all-bytes"])
def test_commands_and_file_calls_see_the_same_bytes(sandbox, content):
    assert sandbox.write("/workspace/in", content)["size"] == len(content)
    sandbox.run("cp in $HOME/out")
    assert sandbox.read("/work/out") == content


def test_an_uploaded_file_belongs_to_the_user_of_commands(sandbox):
    written = sandbox.write("folder/file", b"a")
    assert f"{written['uid']} {written['gid']}" == sandbox.run("echo $(id -u) $(id -g)")
    sandbox.run("echo b >> folder/file && touch folder/other")


def test_modes_are_set_and_survive_an_overwrite(api, sandbox):
    sandbox.write("script", b"#!/bin/sh\necho one\n", mode="0755")
    sandbox.write("secret", mode="0600")
    sandbox.write("shared", mode="0666")
    sandbox.write("plain")
    sandbox.write("script", b"#!/bin/sh\necho two\n")
    assert sandbox.run("stat -c %a script secret shared plain").split() == [
        "755", "600", "666", "644"]
    assert sandbox.run(["./script"]) == "two"
    download = api.request("GET", f"{sandbox.url}/files", {"path": "secret"})
    assert download.headers["Berth-Mode"] == "0600"


def test_the_brokers_umask_does_not_reach_the_sandbox(start_broker):
    sandbox = start_broker(wrapper=["sh", "-c", 'umask 077 && exec "$@"', "sh"]).api.create()
    assert sandbox.write("folder/file")["mode"] == "0644"
    assert sandbox.run("umask") == "0022"


def test_a_read_only_file_is_not_overwritten(sandbox):
    sandbox.write("locked", b"old", mode="0444")
    if sandbox.run("id -u") == "0":
        pytest.skip("commands run as root, whom modes do not bind")
    with refused("permission_denied", mentioning="locked"):
        sandbox.write("locked", b"new")
    assert sandbox.read("locked") == b"old"
    assert sandbox.chmod("locked", "0644")["mode"] == "0644"
    sandbox.write("locked", b"new")


def test_missing_parents_are_made(sandbox):
    sandbox.write("a/b/c/file", b"deep")
    assert sandbox.run("cat a/b/c/file") == "deep"


def test_a_folder_is_not_a_file_and_a_file_is_not_a_folder(sandbox):
    sandbox.write("folder/file")
    for call in (sandbox.write, sandbox.read):
        with refused("is_a_directory", mentioning="folder"):
            call("folder")
    for call in (sandbox.list, sandbox.read_folder):
        with refused("not_a_directory", mentioning="file"):
            call("folder/file")
    with refused("not_a_directory"):
        sandbox.write("folder/file/beneath")
    with refused("already_exists", "not_a_directory"):
        sandbox.mkdir("folder/file")


def test_every_call_names_a_missing_file(sandbox):
    for call in (sandbox.read, sandbox.stat, sandbox.list, sandbox.delete, sandbox.read_folder,
                 lambda path: sandbox.chmod(path, "0644"), lambda path: sandbox.move(path, "to")):
        with refused("file_not_found", mentioning="absent"):
            call("absent")


def test_a_fifo_does_not_hang_a_download(sandbox):
    sandbox.run("mkfifo fifo")
    assert sandbox.stat("fifo")["type"] == "other"
    with refused("invalid_request", "unsupported", mentioning="fifo"):
        sandbox.read("fifo")


def test_ranges(sandbox):
    sandbox.write("digits", b"0123456789")
    for asked, first, last in [("2-4", 2, 4), ("7-", 7, 9), ("-2", 8, 9), ("8-99", 8, 9),
                               ("0-0", 0, 0), ("-99", 0, 9)]:
        reply = read_range(sandbox, asked)
        assert (reply.status, reply.body) == (206, b"0123456789"[first:last + 1])
        assert reply.headers["Content-Range"] == f"bytes {first}-{last}/10"
    with refused("range_not_satisfiable"):
        read_range(sandbox, "10-")


def test_a_range_beyond_four_gibibytes(sandbox):
    sandbox.run("truncate -s 5G digits && printf end >> digits")
    assert sandbox.stat("digits")["size"] == (5 << 30) + 3
    assert read_range(sandbox, f"{5 << 30}-").body == b"end"


def test_stat_describes_a_file(sandbox):
    sandbox.run("printf abc > file; chmod 640 file; touch -d 2020-02-03T04:05:06Z file")
    found = sandbox.stat("/workspace/file")
    assert [found[key] for key in ("name", "type", "size", "mode")] == ["file", "file", 3, "0640"]
    assert found["modifiedAt"].startswith("2020-02-03T04:05:06")


def test_links_are_followed_for_content_but_not_for_stat_or_removal(sandbox):
    sandbox.run("echo old > file; ln -s file link")
    assert (sandbox.stat("link")["type"], sandbox.stat("link")["target"]) == ("symlink", "file")
    assert sandbox.stat("link", follow=True)["type"] == "file"
    sandbox.write("link", b"new")
    assert sandbox.read("link") == sandbox.read("file") == b"new"
    sandbox.delete("link")
    assert sandbox.names() == ["file"]


def test_a_listing_pages_in_byte_order(api, sandbox):
    sandbox.run("touch b a B .hidden é 10 9; mkdir folder")
    pages = list(api.pages(f"{sandbox.url}/files/list", path=".", limit=3))
    assert [[entry["name"] for entry in page] for page in pages] == [
        [".hidden", "10", "9"], ["B", "a", "b"], ["folder", "é"]]


def test_a_folder_larger_than_a_page_is_listed_whole(sandbox):
    sandbox.run("seq 1200 | xargs touch")
    assert sandbox.names() == sorted(str(number) for number in range(1, 1201))


def test_mkdir_makes_parents_and_can_be_repeated(sandbox):
    made = sandbox.mkdir("a/b", mode="0700")
    assert (made["type"], made["mode"]) == ("directory", "0700")
    sandbox.write("a/b/kept")
    sandbox.mkdir("a/b")
    assert sandbox.names("a/b") == ["kept"]


def test_removing_a_full_folder_must_be_asked_for_and_follows_no_link(sandbox):
    sandbox.run("mkdir -p doomed/sub kept; touch doomed/sub/file kept/file; ln -s ../kept doomed")
    with refused("directory_not_empty", mentioning="doomed"):
        sandbox.delete("doomed")
    sandbox.delete("doomed", recursive=True)
    assert (sandbox.names(), sandbox.names("kept")) == (["kept"], ["file"])


def test_moving_replaces_a_file_but_not_a_full_folder(sandbox):
    sandbox.run("echo new > a; echo old > b; mkdir one two; touch one/x two/y")
    sandbox.move("a", "b")
    assert sandbox.read("b") == b"new\n"
    with refused("directory_not_empty", "already_exists"):
        sandbox.move("one", "two")
    assert sandbox.names() == ["b", "one", "two"]


def test_a_folder_moves_from_workspace_to_work(sandbox):
    sandbox.run("mkdir -p tree/sub; cd tree; touch sub/tool; chmod 750 sub/tool; ln -s sub l")
    sandbox.move("/workspace/tree", "/work/new/tree")
    assert sandbox.names() == []
    assert sandbox.stat("/work/new/tree/sub/tool")["mode"] == "0750"
    assert sandbox.stat("/work/new/tree/l")["target"] == "sub"


def test_awkward_names_are_data_in_every_call(api, sandbox):
    names = sorted(data.AWKWARD_NAMES.values())
    for name in names:
        assert exact(sandbox.write(name, name), "name") == name
    pages = api.pages(f"{sandbox.url}/files/list", path=".", limit=1)
    assert [exact(entry, "name") for page in pages for entry in page] == names

    for name in names:
        assert sandbox.read(name) == exact(sandbox.stat(name), "name") == name
        sandbox.chmod(name, "0600")
        folder = b"/work/" + name
        sandbox.mkdir(folder)
        sandbox.move(name, folder + b"/" + name)
        sandbox.run(["ln", "-s", "--", as_bytes(name), "link"], cwd=as_bytes(folder))
        assert exact(sandbox.stat(folder + b"/link"), "target") == name
        assert sandbox.read(folder + b"/link") == name
        sandbox.delete(folder, recursive=True)
        with refused("file_not_found"):
            sandbox.stat(folder)
    assert sandbox.names() == []


def test_a_path_is_not_cut_short_at_a_nul(sandbox):
    with refused("invalid_request"):
        sandbox.write(b"file\0ignored")
    assert sandbox.names() == []


@pytest.mark.parametrize("path, to", [("/workspace", "/workspace/old"), ("a", "a/b/c")])
def test_a_folder_cannot_be_moved_into_itself(sandbox, path, to):
    sandbox.write("a/file", b"kept")
    with refused("invalid_request", "permission_denied"):
        sandbox.move(path, to)
    assert sandbox.read("a/file") == b"kept"


@pytest.mark.parametrize("header",
                         [{"Content-Range": "bytes 0-2/8"}, {"Transfer-Encoding": "gzip"}],
                         ids=["part", "unknown-coding"])
def test_an_upload_that_is_not_the_whole_file_is_refused(api, sandbox, header):
    sandbox.write("file", b"old")
    with refused("invalid_request", mentioning=next(iter(header))):
        api.request("PUT", f"{sandbox.url}/files", {"path": "file"}, b"new", header)
    assert sandbox.read("file") == b"old"

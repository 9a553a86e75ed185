"""Files as text: paged reading, editing and searching."""

from concurrent.futures import ThreadPoolExecutor

from support import archives, needs
from support.client import refused


def ask(sandbox, action, **query):
    return sandbox.api.get(f"{sandbox.url}/files/{action}", **query)


def paths(sandbox, action, pattern, **query):
    return [each["path"] for each in ask(sandbox, action, pattern=pattern, **query)["items"]]


def edit(sandbox, path, old, new, **fields):
    body = {"oldText": old, "newText": new, **fields}
    return sandbox.api.post(f"{sandbox.url}/files/edit", body, path=path)


def test_lines_come_in_pages(sandbox):
    sandbox.run(r"seq 300000 > numbers; printf 'a\r\n%05000d\nlast' 0 > odd; printf 'a\0' > binary")
    assert ask(sandbox, "lines", path="numbers", line=299_998, limit=2) == {
        "items": [{"line": 299_998, "text": "299998"}, {"line": 299_999, "text": "299999"}],
        "more": True, "totalLines": 300_000}
    assert ask(sandbox, "lines", path="odd")["items"] == [
        {"line": 1, "text": "a"}, {"line": 2, "text": "0" * 2000, "cut": True},
        {"line": 3, "text": "last"}]
    with refused("invalid_request", mentioning="binary"):
        ask(sandbox, "lines", path="binary")
    with refused("is_a_directory"):
        ask(sandbox, "lines", path=".")


def test_an_edit_is_exact_or_changes_nothing(sandbox):
    sandbox.run(r"printf 'aaa\r\nb\r\n\377' > file; chmod 750 file; ln -s file link")
    for old, mention in ("aa", "more than once"), ("B", "does not have"):
        with refused("conflict", mentioning=mention):
            edit(sandbox, "file", old, "x")
    with refused("invalid_request"):
        edit(sandbox, "file", "", "x")
    with refused("file_not_found"):
        edit(sandbox, "missing", "a", "x")
    assert edit(sandbox, "link", "a\nb", "a\nc\nd")["replacements"] == 1
    assert edit(sandbox, "file", "a", "aa", replaceAll=True)["replacements"] == 3
    assert sandbox.read("file") == b"aaaaaa\r\nc\r\nd\r\n\xff"
    assert sandbox.run("stat -c %a file; readlink link") == "750\nfile"

    # Edits that come together all take effect.
    sandbox.run("seq -f '<%g>' 20 > file")
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda number: edit(sandbox, "file", f"<{number}>", "done"), range(1, 21)))
    assert sandbox.read("file") == b"done\n" * 20


def test_searches(sandbox):
    sandbox.run(r"""mkdir -p .git src/deep build; ln -s .. src/loop; mkfifo src/fifo.c
        printf 'build/\n*.o\n!kept.o\n' > .gitignore; printf 'word\0' > src/binary
        for name in .git/x.c build/a.c src/a.c src/deep/b.h src/x.o src/kept.o 'src/[é].c'; do
          echo 'a Word, a word' > "$name"
        done""")
    assert paths(sandbox, "glob", "*.c") == ["src/[é].c", "src/a.c", "src/fifo.c"]
    assert paths(sandbox, "glob", "src/**/?.{c,h}") == ["src/a.c", "src/deep/b.h"]
    assert paths(sandbox, "glob", "*/[!b-z].c", withIgnored=True) == ["build/a.c", "src/a.c"]
    assert paths(sandbox, "glob", "!*.[co]", path="src") == ["binary", "deep/b.h", "loop"]
    assert paths(sandbox, "glob", r"\[?\].c") == paths(sandbox, "glob", "[é].c") == ["src/[é].c"]
    assert paths(sandbox, "glob", "*.o", path="src") == ["kept.o"]

    assert paths(sandbox, "grep", r"\bword$") == [
        "src/[é].c", "src/a.c", "src/deep/b.h", "src/kept.o"]
    assert paths(sandbox, "grep", "WORD", glob="*.h") == []
    assert paths(sandbox, "grep", "WORD", glob="*.h", ignoreCase=True) == ["src/deep/b.h"]
    assert ask(sandbox, "grep", pattern="word", limit=1, onlyPaths=True) == {
        "items": [{"path": "src/[é].c"}], "more": True}

    sandbox.run(r"printf '%09000d needle\n' 0 > long")
    sandbox.run("printf 'a%.0s' $(seq 60) > many; echo b >> many")
    [line] = ask(sandbox, "grep", pattern="needle")["items"]
    assert line["cut"] and line["text"].endswith("00 needle")
    for action, pattern in ("grep", "("), ("grep", r"^(a|aa)+\1$"), ("glob", "{a"), ("glob", "/*"):
        with refused("invalid_request"):
            ask(sandbox, action, pattern=pattern)


def test_they_need_no_program_in_the_image(api, capabilities):
    needs.capability(capabilities, "imports")
    api.import_image("bare", archives.tar([archives.file("readme")]))
    sandbox = api.create(image="bare")
    sandbox.write("file", b"before")
    edit(sandbox, "file", "before", "after")
    assert paths(sandbox, "grep", "after") == paths(sandbox, "glob", "*") == ["file"]

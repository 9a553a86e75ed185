"""A call at an MCP limit of docs/limits.md is served, and one just past it is told the limit."""

import json

import pytest

from support.client import refused
from support.data import MIB

pytestmark = pytest.mark.native

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
PONG = {"jsonrpc": "2.0", "id": 1, "result": {}}


@pytest.fixture(autouse=True)
def bounded_memory(broker):
    with broker.flat_memory(allowed=192 * MIB):
        yield


@pytest.fixture
def use(api):
    """Calls a tool and returns the content. A refusal is expected if its words are given."""
    def call(tool, refusal=None, **arguments):
        result = api.post("/mcp", {**PING, "method": "tools/call",
                                   "params": {"name": tool, "arguments": arguments}})["result"]
        content = result["content"][0]
        assert result.get("isError", False) == bool(refusal), content
        assert not refusal or refusal in content["text"]
        return content

    return call


def test_a_message_may_have_16_mib_on_either_transport(api, berth):
    largest = json.dumps(PING).encode().ljust(16 * MIB)
    assert api.post("/mcp", largest) == PONG
    with refused("too_large", mentioning=f"{16 * MIB} bytes"):
        api.post("/mcp", largest + b" ")
    assert json.loads(berth("mcp", input=largest + b"\n")) == PONG
    assert "16.0 MiB" in json.loads(berth("mcp", input=largest + b" \n"))["error"]["message"]


def test_a_batch_may_have_100_messages(api):
    assert api.post("/mcp", json.dumps([PING] * 100).encode()) == [PONG] * 100
    assert "100 messages" in api.post("/mcp", json.dumps([PING] * 101).encode())["error"]["message"]


def test_the_numbers_that_tools_take(api, use):
    use("write_file", path="file", content="text")
    brief = api.sandbox(*api.names()).start(["true"]).describe()["id"]
    for tool, name, most, others in [
            ("shell", "timeout_seconds", 3600, {"command": "true"}),
            ("process", "wait_seconds", 50, {"action": "read", "id": brief}),
            ("read_file", "limit", 5000, {"path": "file"}),
            ("grep", "context", 50, {"pattern": "text"})]:
        use(tool, **{name: most}, **others)
        use(tool, f"to {most}", **{name: most + 1}, **others)


def test_a_screenshot_has_100_to_4000_pixels_a_side(use):
    for side in ("width", "height"):
        for pixels in (99, 4001):
            use("screenshot", "100 to 4000", url="file:///dev/null", **{side: pixels})


def test_a_search_is_cut_after_300_matches(use):
    use("write_file", path="file", content="a\n" * 300 + "b\n")
    matches = [f"file:{line}:a" for line in range(1, 301)]
    assert use("grep", pattern="a")["text"].splitlines() == matches
    *shown, note = use("grep", pattern="a|b")["text"].splitlines()
    assert shown == matches and "cut" in note


def test_an_image_may_have_4_mib(use):
    use("shell", command=f"printf GIF89a > a.gif; truncate -s {4 * MIB - 1} a.gif")
    use("shell", command="printf ';' >> a.gif")
    assert use("read_file", path="a.gif")["type"] == "image"
    use("shell", command="printf ';' >> a.gif")
    use("read_file", "4.0 MiB", path="a.gif")


def test_a_batch_stops_once_its_replies_have_16_mib(api, use):
    use("shell", command=f"printf GIF89a > a.gif; truncate -s {3 * MIB} a.gif; printf ';' >> a.gif")
    read = {**PING, "method": "tools/call",
            "params": {"name": "read_file", "arguments": {"path": "a.gif"}}}
    replies = api.post("/mcp", json.dumps([read] * 100).encode())
    assert ["result" in each for each in replies] == [True] * 4 + [False] * 96
    assert "16.0 MiB" in replies[-1]["error"]["message"]


def test_paths_and_line_numbers_count_toward_a_result(use):
    folder = "f" * 200
    use("shell", command=f"mkdir {folder}; cd {folder}; touch $(seq 999); yes | head -5000 > y")
    found = use("glob", pattern="*", path=folder)["text"]
    *lines, note = (text := use("read_file", path=f"{folder}/y", limit=5000)["text"]).splitlines()
    assert 29_000 < len(found) < 31_000 and "cut" in found.splitlines()[-1]
    assert 29_000 < len(text) < 31_000 and f"read on from line {len(lines) + 1}]" in note

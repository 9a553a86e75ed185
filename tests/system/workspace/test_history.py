"""/history shows the newest messages that the application appended."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import data, host
from support.client import refused
from support.sandbox import as_bytes

# The broker does all of this. test_history_and_files.py has what depends on the provider.
pytestmark = pytest.mark.native


def append(sandbox, text, key=None, **fields):
    return sandbox.api.request("POST", f"{sandbox.url}/history", body={"text": text, **fields},
                               headers={"Idempotency-Key": key}).json


def shown(sandbox):
    """The messages, which must be those that the API lists."""
    names = [entry["name"] for entry in sandbox.api.items(f"{sandbox.url}/history")]
    assert sandbox.names("/history") == names
    return [sandbox.read(f"/history/{name}").decode() for name in names]


def test_messages_start_no_machine_and_sort_in_order(sandbox):
    for number in range(11):
        last = append(sandbox, f"{number} ", role=("user", "assistant")[number % 2])
    assert last == {"number": 11, "path": "/history/00000011-user.md"}
    assert len(sandbox.api.items(f"{sandbox.url}/history", limit=4)) == 11
    assert (sandbox.state(), host.running("berth-guest")) == ("created", [])
    assert sandbox.run("cat ../history/*").split() == [str(number) for number in range(11)]


def test_a_message_holds_exactly_the_bytes_given(sandbox, berth):
    for text in (b"", data.ALL_BYTES, "文件\r\n".encode(), data.sequence(400_000)):
        assert sandbox.read(append(sandbox, as_bytes(text))["path"]) == text
    path = berth("message", sandbox.name, "--role", "tool", "-", input=data.ALL_BYTES)
    assert path == "/history/00000005-tool.md\n"
    assert sandbox.read(path.strip()) == data.ALL_BYTES
    assert sandbox.read(berth("message", sandbox.name, "two words").strip()) == b"two words"


def test_the_oldest_messages_go_when_there_are_too_many(start_broker):
    sandbox = start_broker({"history": {"max_messages": 3}}).api.create()
    for text in "abc":
        append(sandbox, text)
    assert shown(sandbox) == ["a", "b", "c"]
    assert append(sandbox, "d")["number"] == 4
    assert shown(sandbox) == ["b", "c", "d"]


def test_the_oldest_messages_go_when_they_are_too_long(start_broker):
    sandbox = start_broker({"history": {"max_size": 10}}).api.create()
    for text in ("a", "bbbb", "ccccc"):
        append(sandbox, text)
    assert shown(sandbox) == ["a", "bbbb", "ccccc"]
    append(sandbox, "dd")
    with refused("too_large", mentioning="attachment"):
        append(sandbox, "e" * 11)
    assert shown(sandbox) == ["ccccc", "dd"]
    append(sandbox, "f" * 10)
    assert shown(sandbox) == ["f" * 10]


def test_a_repeated_request_appends_once(broker, sandbox):
    first = append(sandbox, "once", key="k")
    append(sandbox, "twice")
    broker.restart(signal.SIGKILL)
    append(sandbox, "twice")
    assert append(sandbox, "once", key="k") == first
    with refused("conflict", mentioning="Idempotency-Key"):
        append(sandbox, "other", key="k")
    assert shown(sandbox) == ["once", "twice", "twice"]


def test_messages_sent_at_once_each_get_one_number(sandbox):
    sandbox.run(["true"])
    texts = [str(number) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        numbers = list(pool.map(lambda text: append(sandbox, text, key=text)["number"], texts * 2))
    assert numbers[:8] == numbers[8:]
    assert shown(sandbox) == [text for _, text in sorted(zip(numbers, texts))]


def test_a_role_cannot_choose_the_files_place(sandbox):
    for role in ("../up", "", "r" * 64):
        with refused("invalid_request", mentioning="role"):
            append(sandbox, "text", role=role)
    assert append(sandbox, "text", role="r" * 63)["number"] == 1

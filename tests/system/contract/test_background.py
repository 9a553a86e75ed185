"""Background commands and their logs."""

import pytest

from support import data
from support.client import refused
from support.sandbox import ending, exact
from support.wait import until

COUNTER = "n=0; while :; do echo $((n += 1)); sleep .002; done"


def read_log(process, offset=0):
    log = b""
    while True:
        page = process.output(offset, waitMs=10_000)
        assert (page["offset"], page["missedBytes"]) == (offset, 0)
        log += b"".join(exact(chunk, "text") for chunk in page["chunks"])
        offset = page["nextOffset"]
        if "outcome" in page:
            return log


def test_a_background_command_is_listed_from_start_to_end(sandbox):
    process = sandbox.start("echo $$; read line; exit 7", openStdin=True)
    process.wait_for("\n")
    [listed] = sandbox.processes()
    assert (listed["id"], listed["state"], listed["terminal"]) == (process.id, "running", False)
    assert listed["pid"] == int(process.text())
    assert "echo $$" in listed["command"] and "outcome" not in listed
    process.send(b"\n")
    assert ending(process.wait()) == ("exited", 7)
    until(lambda: sandbox.processes()[0]["state"] == "ended", "it is listed as ended")


def test_a_finished_awaited_command_is_not_listed(sandbox):
    sandbox.run(["true"])
    until(lambda: sandbox.processes() == [], "the list is empty")


def test_both_streams_share_one_log_and_one_offset(sandbox):
    process = sandbox.start("printf out; read line; printf error >&2", openStdin=True)
    process.wait_for("out")
    process.send(b"\n")
    assert read_log(process) == b"outerror"
    page = process.output(1)
    assert page["chunks"] == [{"stream": "stdout", "text": "ut"},
                              {"stream": "stderr", "text": "error"}]
    assert page["nextOffset"] == process.describe()["outputBytes"] == 8


def test_reading_by_offset_gives_every_byte_once(sandbox):
    assert read_log(sandbox.start("seq 100000")) == data.sequence(100_000)


def test_the_log_keeps_exact_bytes(sandbox):
    process = sandbox.start(["cat"], stdin="€")
    process.wait()
    assert read_log(process, offset=1) == "€".encode()[1:]
    sandbox.write("bytes", data.ALL_BYTES + b"\xe2\x82")
    assert read_log(sandbox.start("cat bytes")) == data.ALL_BYTES + b"\xe2\x82"


def test_half_a_character_is_left_for_the_next_read(sandbox):
    process = sandbox.start(r"printf 'a\342\202'; read line; printf '\254'", openStdin=True)
    until(lambda: process.describe()["outputBytes"] == 3, "the first half is written")
    assert (process.text(), process.output()["nextOffset"]) == ("a", 1)
    process.send(b"\n")
    process.wait()
    assert process.output(1)["chunks"] == [{"stream": "stdout", "text": "€"}]


def test_a_waiting_read_returns_when_output_comes_or_its_time_is_up(api, sandbox):
    process = sandbox.start(["cat"], openStdin=True)
    assert process.output(waitMs=50)["chunks"] == []
    with api.sent("GET", f"{process.url}/output", {"waitMs": 60_000}) as waiting:
        process.send(b"awaited")
        assert b"awaited" in waiting.getresponse().read()


def test_the_log_is_bounded_and_says_what_it_dropped(sandbox):
    last = 5_000_000
    process = sandbox.start(["seq", str(last)])
    process.wait()
    page = process.output()
    assert page["offset"] == page["missedBytes"] > 0
    kept = read_log(process, page["offset"])
    assert page["offset"] + len(kept) == data.sequence_size(last)
    assert kept == data.sequence(last, last - len(kept) // 7)[-len(kept):]


def test_reattaching_by_offset_gives_no_gap_and_no_repeat(sandbox):
    process = sandbox.start(COUNTER)
    seen = b""
    for _ in range(5):
        with process.attach(len(seen)) as stream:
            stream.receive_until(lambda: len(stream.stdout) > 20)
            seen += stream.stdout
        until(lambda: process.describe()["outputBytes"] > len(seen) + 20, "it prints unwatched")
    assert seen == data.sequence(len(seen))[:len(seen)]


def test_attaching_to_an_ended_command_replays_it(sandbox):
    process = sandbox.start("echo out; echo error >&2; exit 2")
    process.wait()
    with process.attach() as stream:
        assert ending(stream.expect("exit")) == ("exited", 2)
    assert (stream.stdout, stream.stderr) == (b"out\n", b"error\n")


def test_a_reader_that_stops_delays_no_other_and_is_told_what_it_missed(sandbox):
    size = 64 * data.MIB
    process = sandbox.start(f"echo ready; read line; head -c {size} /dev/zero", openStdin=True)
    with process.attach() as slow, process.attach() as fast:
        slow.wait_for(b"ready\n")
        fast.wait_for(b"ready\n")
        fast.send(b"\n")
        assert ending(fast.expect("exit")) == ("exited", 0)
        slow.expect("exit")
    assert slow.missed > 0
    assert len(slow.stdout) + slow.missed == len(fast.stdout) + fast.missed == size


def test_open_input_takes_more_until_it_is_closed(sandbox):
    process = sandbox.start(["cat"], stdin="one ", openStdin=True)
    process.send(b"two ")
    process.wait_for("one two ")
    assert process.describe()["state"] == "running"
    process.send(b"three", close=True)
    assert read_log(process) == b"one two three"


def test_large_input_arrives_whole(sandbox):
    process = sandbox.start("wc -c", openStdin=True)
    process.send(data.blocks(16 * data.MIB), close=True)
    assert int(read_log(process)) == 16 * data.MIB


def test_input_is_refused_unless_it_is_open(sandbox):
    never_open = sandbox.start("sleep 300")
    closed = sandbox.start("sleep 300", openStdin=True)
    closed.send(b"accepted", close=True)
    ended = sandbox.start("true", openStdin=True)
    ended.wait()
    for process in (never_open, closed, ended):
        with refused("input_closed"):
            process.send(b"refused")


@pytest.mark.parametrize("name, code", [("SIGINT", 130), ("hup", 129), ("9", 137)])
def test_a_signal_is_named_in_any_usual_way(sandbox, name, code):
    process = sandbox.start(["sleep", "300"])
    process.signal(name)
    assert ending(process.wait()) == ("signalled", code)


def test_a_signal_reaches_the_whole_process_group(sandbox):
    process = sandbox.start("trap : USR1; sh -c 'echo ready; exec sleep 300'; echo child $?")
    process.wait_for("ready")
    with refused("invalid_request", mentioning="signal"):
        process.signal("SIGNOPE")
    process.signal("SIGUSR1")
    process.wait_for("child 138")


def test_a_background_command_times_out_unwatched(sandbox):
    assert ending(sandbox.start("sleep 300", timeoutMs=100).wait()) == ("timed_out", 124)


def test_killing_twice_is_harmless_and_the_log_stays(sandbox):
    process = sandbox.start("echo kept; sleep 300")
    process.wait_for("kept")
    assert process.kill() == process.kill()
    assert read_log(process) == b"kept\n"


def test_a_command_belongs_to_its_own_sandbox(api, sandbox):
    process = sandbox.start("sleep 300")
    other = api.create()
    other.run(["true"])
    with refused("process_not_found"):
        other.process(process.id).kill()
    assert process.describe()["state"] == "running"


def test_a_refused_idempotency_key_leaves_the_first_command_alone(api, sandbox):
    def start(**fields):
        return api.request("POST", f"{sandbox.url}/processes", body=fields,
                           headers={"Idempotency-Key": "once"}).json["id"]

    process = sandbox.process(start(command="cat", openStdin=True))
    with refused("conflict", mentioning="Idempotency-Key"):
        start(command="cat", stdin="not for the first")
    assert start(command="cat", openStdin=True) == process.id
    process.send(b"mine", close=True)
    assert (*ending(process.wait()), process.text()) == ("exited", 0, "mine")


def test_input_that_nobody_reads_has_a_limit_and_is_never_cut_short(sandbox):
    text = "x" * (15 * data.MIB)
    deaf = []
    with refused("busy", mentioning="unread input") as problem:
        for _ in range(60):
            deaf.append(sandbox.start(["sleep", "300"], stdin=text))
    assert problem["started"] is False
    for process in deaf:
        process.kill()
    assert sandbox.run(["wc", "-c"], stdin=text) == str(len(text))

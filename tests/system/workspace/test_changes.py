"""A commit finds every change, and sends nothing else."""

from support import data
from support.wait import shell_until_exists

MAP_AND_EDIT = """
import mmap, os, sys
file = os.open("mapped", os.O_RDWR)
memory = mmap.mmap(file, 0)
os.close(file)
for line in sys.stdin:
    memory[:5] = line.encode()[:5]
    print(line, end="", flush=True)
"""

CHURN = """
while [ ! -e $HOME/stop ]; do
  head -c 3M /dev/urandom > rewritten; echo line >> growing
  mkdir -p shifting/inner; touch shifting/inner/{1..20}; rm -r shifting
  ln -s growing shifting; rm shifting; echo file > shifting; rm shifting
  echo churning
done
echo final > rewritten
"""


def test_without_a_change_there_is_no_version(workspace, writer):
    assert (writer.checkpoint()["version"], writer.state()) == (0, "created")
    writer.run("echo text > file")
    first = writer.checkpoint()
    writer.run("cat file; touch -a file")
    second = writer.checkpoint()
    assert [(each["version"], each["changed"]) for each in (first, second)] == [
        (1, True), (1, False)]
    assert (second["storedBytes"], workspace.log()) == (0, [1])


def test_only_what_changed_is_sent(broker, workspace, writer):
    def sent_after(sandbox, script):
        sandbox.run(script)
        report = sandbox.checkpoint()
        assert report["changed"]
        return report["sentBytes"]

    fill = "mkdir -p tree/{1..8}; for n in {1..8}; do head -c 512K /dev/urandom > tree/$n/f; done"
    assert sent_after(writer, fill) >= 4 * data.MIB
    for script in ("echo small > tree/1/new", "mv tree renamed", "cp -r renamed copy",
                   "touch renamed/*/f", "chmod -R go= copy", "ln copy/2/f linked", "rm -r copy"):
        assert sent_after(writer, script) < 10_000, script
    broker.restart()
    assert sent_after(writer, "echo after a restart > note") < 10_000
    writer.remove()
    resumed = workspace.open()
    assert sent_after(resumed, "echo after a resume > note") < 10_000

    everything = resumed.checkpoint(full=True)
    assert everything["sentBytes"] >= 4 * data.MIB and everything["storedBytes"] == 0


def test_an_insertion_into_a_large_file_costs_little(workspace, writer):
    writer.run("head -c 24M /dev/urandom > large")
    assert writer.checkpoint()["storedBytes"] >= 24 * data.MIB
    checksum = writer.run("(head -c 5000001 large; echo inserted; tail -c +5000002 large) > new;"
                          "mv new large; cksum < large")
    report = writer.remove()
    assert report["sentBytes"] < 3 * data.MIB and report["storedBytes"] < 3 * data.MIB
    assert workspace.open().run("cksum < large") == checksum


def test_text_is_stored_compressed_and_an_old_content_is_not_stored_again(writer):
    writer.run("seq 500000 > numbers")
    assert 0 < writer.checkpoint()["storedBytes"] < data.sequence_size(500_000) / 3
    writer.run("rm numbers")
    writer.checkpoint()
    writer.run("seq 500000 > again")
    assert writer.checkpoint()["storedBytes"] < 10_000


def test_an_edit_that_keeps_the_size_and_the_time_is_found(workspace, writer, full):
    for number in range(1000, 1300 if full else 1030):
        writer.run(f"printf {number} 1<> file; touch -d @1000000000 file")
        assert writer.checkpoint()["changed"]
        assert workspace.read("file") == b"%d" % number


def test_such_an_edit_is_found_straight_after_hydrating(workspace):
    for number in range(5):
        workspace.commit(f"printf {number} 1<> file; touch -d @1000000000 file")
        assert workspace.read("file") == b"%d" % number


def test_files_that_trade_places_are_found(workspace, writer):
    writer.run("mkdir a b; printf A > a/file; printf B > b/file; touch -d @5 a/file b/file a b")
    writer.checkpoint()
    writer.run("mv a c; mv b a; mv c b")
    writer.checkpoint()
    assert (workspace.read("a/file"), workspace.read("b/file")) == (b"B", b"A")


def test_an_edit_through_a_page_that_is_dirty_already_is_found(workspace, writer):
    writer.write("mapped", b"-----")
    editor = writer.start(["python3", "-IS", "-c", MAP_AND_EDIT], openStdin=True)

    def edit(word):
        editor.send(word + b"\n")
        editor.wait_for(word.decode())

    for word in (b"first", b"again", b"third"):
        edit(word)
        writer.checkpoint()
        assert workspace.read("mapped") == word
    edit(b"final")
    editor.kill()
    writer.checkpoint()
    assert workspace.read("mapped") == b"final"


def test_files_that_change_during_commits_fail_none_and_reach_the_next(workspace, writer, full):
    writer.write("steady", b"steady")
    churn = writer.start(CHURN)
    churn.wait_for("churning")
    for _ in range(200 if full else 15):
        writer.checkpoint()
        assert workspace.read("steady") == b"steady"
    writer.write("/work/stop")
    assert churn.wait()["exitCode"] == 0
    writer.checkpoint()
    assert workspace.names() == ["growing", "rewritten", "steady"]
    assert workspace.read("rewritten") == b"final\n"
    assert workspace.read("growing") == writer.read("growing")
    assert workspace.verify()["ok"]


def test_a_commit_does_not_disturb_a_file_that_is_open(workspace, writer):
    process = writer.start(
        f"exec 3> log; echo one >&3; echo open; {shell_until_exists('go')}; echo two >&3")
    process.wait_for("open")
    writer.checkpoint()
    assert workspace.read("log") == b"one\n"
    writer.write("go")
    assert process.wait()["exitCode"] == 0
    writer.checkpoint()
    assert workspace.read("log") == b"one\ntwo\n"


def test_file_calls_and_commands_share_the_files_that_are_saved(workspace):
    workspace.commit("echo one > file; mkdir doomed")
    sandbox = workspace.open()
    assert sandbox.read("file") == b"one\n"
    sandbox.move("file", "moved")
    sandbox.run("echo two >> moved")
    sandbox.chmod("moved", "0700")
    sandbox.delete("doomed")
    sandbox.remove()
    assert [(each["name"], each["mode"]) for each in workspace.list()] == [("moved", "0700")]
    assert workspace.read("moved") == b"one\ntwo\n"

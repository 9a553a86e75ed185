"""Every later version opens what a release has stored. `make-home` wrote these archives."""

import subprocess
from pathlib import Path

import pytest

from support import needs
from support.workspaces import Workspace

pytestmark = pytest.mark.native

RELEASES = ["0.1.0"]


@pytest.mark.parametrize("release", RELEASES)
def test_a_stored_home_opens_whole(start_broker, scratch, release):
    needs.root()
    home = scratch / "home"
    home.mkdir()
    subprocess.run(["tar", "--extract", "--xattrs", "--xattrs-include=*", "--numeric-owner",
                    "--file", Path(__file__).parent / f"{release}.tar.gz"], cwd=home, check=True)
    for record in home.rglob("*.boot"):  # So that the host which made it is no special case.
        record.write_text("an earlier boot")
    api = start_broker(home=home, keeps_all=True).api
    assert api.names(label="team=tools") == ["dev", "trial"]
    assert [each["name"] for each in api.items("/v1/tokens")] == ["member"]

    app = Workspace(api, "app")
    assert app.verify()["ok"]
    assert (app.read("note", version=1), app.read("note")) == (b"first\n", b"second\n")
    assert app.open("fork").run("./tool; stat -c '%a %s' tool sparse; wc -l < link").split() == [
        "ran", "750", "18", "644", str(1 << 30), "3000"]

    dev, trial = api.sandbox("dev"), api.sandbox("trial")
    assert dev.run("echo $API_KEY; cat /memory/fact /work/own") == "not a real key\nlearned\nlate"
    assert trial.run("cat note; ls").split() == [
        "second", "forked", "note", "sparse", "src", "tool"]
    [snapshot] = [each for each in dev.snapshots() if each["version"] == 1]
    [early] = dev.fork(snapshot=snapshot["id"])
    assert early.run("cat note gone /work/own; stat -c %Y note").split() == [
        "first", "doomed", "early", "1000000000"]

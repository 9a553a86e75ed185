"""Images that the engine has already."""

import contextlib
import shutil

import pytest

from support import programs
from support.archives import busybox_root, file, symlink, tar
from support.client import image_path, refused

pytestmark = pytest.mark.docker


@pytest.fixture
def give_engine(engine):
    """Ask for this before a broker, which must have let go of the image before it is removed."""
    with contextlib.ExitStack() as stack:
        def give(entries, *instructions):
            changes = [f"--change={each}" for each in instructions]
            engine("import", *changes, "-", "team/own:1", input=tar(entries))
            stack.callback(engine, "rmi", "team/own:1")
            return "team/own:1"

        yield give


def test_it_is_used_by_name_and_keeps_that_name_when_berth_removes_it(
        give_engine, start_broker, engine):
    name = give_engine(busybox_root(), "ENV WORD=image", "WORKDIR /srv")
    api = start_broker().api
    sandbox = api.create(image=name)
    assert sandbox.run("echo $WORD $(pwd) $(id -un)") == "image /srv sandbox"
    assert "app:x:1234" in sandbox.run("cat /etc/passwd")
    sandbox.remove()
    api.request("DELETE", image_path(name))
    assert name in engine.images()


def test_what_it_would_run_or_mount_does_not_get_in_the_way(give_engine, start_broker, engine):
    entries = [*busybox_root(), file("data/file", b"kept"), file("workspace/cache/hidden")]
    name = give_engine(entries, 'ENTRYPOINT ["/absent"]', 'CMD ["--absent"]', "USER root",
                       "VOLUME /data /workspace/cache /etc")
    before = engine.volumes()
    sandbox = start_broker().api.create(image=name)
    assert sandbox.run("cat /data/file; echo; id -un; ls -A /workspace") == "kept\nsandbox"
    assert not sandbox.succeeds("touch /data/new")
    assert all(sandbox.id in volume for volume in engine.volumes() - before)


def test_its_health_check_never_runs(give_engine, start_broker, engine):
    recipe = f"FROM {give_engine(busybox_root())}\nHEALTHCHECK --interval=1ms CMD true\n"
    engine("build", "--tag", "checked", "-", input=recipe.encode())
    broker = start_broker()
    sandbox = broker.api.create(image="checked")
    sandbox.run(["true"])
    assert "Health" not in engine.inspect(sandbox)["State"]
    broker.api.remove_everything()
    engine("rmi", "checked")


def test_accounts_behind_a_link_are_kept(api):
    accounts = [file("lib/users", b"app:x:1234:1234::/srv:/bin/sh"),
                symlink("etc/passwd", "../lib/users")]
    others = [entry for entry in busybox_root() if entry[0].name != "etc/passwd"]
    api.import_image("linked", tar([*others, *accounts]))
    assert api.create(image="linked").run("id -u app; id -un") == "1234\nsandbox"


def test_nothing_is_pulled(api, engine):
    before = engine.images()
    for name in ("localhost:1/absent", "a/../../info"):
        with refused("image_not_found"):
            api.create(image=name)
    assert engine.images() == before


def test_a_sandbox_gets_the_guest_of_the_broker_that_starts_it(start_broker, scratch):
    shutil.copytree(programs.BUILD / "bin", scratch / "bin")
    broker = start_broker(berthd=scratch / "bin/berthd")
    broker.api.import_image("small", tar(busybox_root()))
    sandbox = broker.api.create(image="small")
    size = sandbox.stat("/.berth/berth-guest")["size"]
    sandbox.stop()
    with (scratch / "bin/berth-guest").open("ab") as guest:
        guest.write(b"newer")
    broker.restart()
    assert sandbox.stat("/.berth/berth-guest")["size"] == size + len("newer")

"""Templates on a small image, which builds quickly."""

import functools
import subprocess

import pytest

from support import archives, needs

pytestmark = pytest.mark.native

APPLETS = "cp date dirname find grep head ln mktemp mv"


@functools.cache
def small_image():
    """Busybox, with its shell standing in for bash, and no useradd."""
    links = [archives.symlink(f"bin/{name}", "busybox") for name in APPLETS.split()]
    bash = archives.file("bin/bash", b'#!/bin/sh\nexec sh "$@"\n', 0o755)
    return archives.tar([*archives.busybox_root(), *links, bash, archives.symlink("sbin", "bin")])


@pytest.fixture
def build(api, sdk, scratch):
    """Builds the template `app` from `steps`, and then runs `body`."""
    needs.programs("buildah")
    api.import_image("small", small_image())
    return lambda steps, body: sdk(f"""
        const template = e2b.Template({{ fileContextPath: "{scratch}" }}).fromImage("small"){steps};
        const build = () => e2b.Template.build(template, "app");
        const output = async (sandbox, command) => (await sandbox.commands.run(command)).stdout;
        {body}""")


def test_copies_land_where_they_should_and_leave_folders_alone(build, scratch):
    subprocess.run("""mkdir -p root/sbin root/etc 'web/[id]'; echo tool > root/sbin/tool
                      echo conf > root/etc/conf; ln root/etc/conf root/etc/same
                      echo page > 'web/[id]/page'""", shell=True, cwd=scratch, check=True)
    assert build(r'''.copy("root", "/").setWorkdir("/workspace")
                    .copy("web/\\[id\\]/page", "page").runCmd("echo made > made")''', """
        await build();
        return output(await Sandbox.create("app"),
                      "cat /bin/tool /etc/conf /etc/same page made; stat -c %U /etc /etc/conf");
    """).split() == ["tool", "conf", "conf", "page", "made", "root", "user"]


def test_builds_of_one_thing_share_the_work(api, build):
    build('.runCmd("true")', "await Promise.all([build(), build(), build()]); await build();")
    assert len(api.items("/v1/builds")) == 1


def test_a_start_that_fails_is_never_taken_for_ready(api, build):
    start = '.setStartCmd("mkdir lock && touch /tmp/up", "test -e /tmp/up")'
    name, *refusals = build(start, """
        await build();
        const sandbox = await Sandbox.create("app");
        await sandbox.pause({ mode: "filesystem" });
        const connect = () => failure(sandbox.connect());
        return [sandbox.sandboxId, await connect(), await connect()];
    """)
    assert all("start command exited with 1" in each for each in refusals)
    assert api.sandbox(name).state() == "stopped"

    # It also runs if berth's own API has booted the machine.
    api.sandbox(name).run("rm -r /home/user/lock")
    assert build("", f'return output(await Sandbox.connect("{name}"), "ls /tmp");') == "up\n"


def test_forks_that_are_slow_to_start_still_get_their_time(build):
    assert build('.setReadyCmd("sleep 1.2")', """
        await build();
        const forks = await (await Sandbox.create("app")).fork({ count: 3, timeoutMs: 1000 });
        return forks.map((fork) => fork instanceof Sandbox);
    """) == [True] * 3


@pytest.mark.parametrize("steps, mention", [
    ('.setWorkdir("/tmp/app")', "/tmp is empty"),
    ('.remove("/bin/bash", { user: "root" })', "/bin/bash"),
    ('.runCmd("id", { user: "nobody-here" })', "invalid username: 'nobody-here'"),
])
def test_a_template_that_could_not_be_used_is_not_built(build, steps, mention):
    refusal = build(steps, "return failure(build());")
    assert refusal.startswith("BuildError") and mention in refusal

"""The unmodified SDKs. Their tests are in tests/sdk."""

import pytest

from support import base_image, needs, node, programs

FILES = sorted((node.TESTS / "e2b").glob("*.test.js"))


@pytest.mark.native
@pytest.mark.image("base")
def test_the_sdk_at_both_versions(api, berth, sdk, wire, full):
    """The short form only makes sandboxes with the older."""
    needs.programs("buildah")
    base_image.import_into(api)
    node.run_tests(berth, FILES, E2B_PACKAGE="e2b", **sdk.variables())
    assert wire("DELETE", "/templates/workshop")[0] == 204  # The same tests make it again.
    files = [each for each in FILES if full or each.name == "sandbox.test.js"]
    node.run_tests(berth, files, E2B_PACKAGE="e2b-2.45", **sdk.variables())


@pytest.mark.native
@pytest.mark.image("code-interpreter")
def test_the_code_interpreter(api, berth, sdk, full):
    """The short form has this host's Jupyter in place of the image's."""
    if full:
        base_image.import_into(api, "code-interpreter", "code-interpreter")
    node.run_tests(berth, [node.TESTS / "interpreter.test.js"], **sdk.variables())


@pytest.mark.local
def test_a_provider_with_no_writable_root_says_so(berth, sdk):
    assert b"writable root" in berth.attempt("e2b", "env").stderr
    assert "writable root" in sdk("return failure(Sandbox.create());")


@pytest.mark.native
def test_the_example_runs_on_a_private_broker(world, private_berth):
    result = private_berth.shell(
        f'eval "$(berth e2b env)" && {node.program()} {programs.REPOSITORY}/examples/e2b.js')
    assert result.stdout.decode().splitlines() == ["Hello from user", "42"], result.stderr
    assert b"images/base/build" in result.stderr


@pytest.mark.vm
@pytest.mark.full
def test_on_vms_a_pause_and_a_fork_keep_processes(sdk):
    assert sdk("""
        const sandbox = await Sandbox.create({ requestTimeoutMs: 120_000 });
        const { pid } = await sandbox.commands.run("sleep 600", { background: true, timeoutMs: 0 });
        await sandbox.files.write("note", "kept");
        await sandbox.pause();
        const resumed = await Sandbox.connect(sandbox.sandboxId);
        const [fork] = await resumed.fork();
        const look = async (each) => [
          (await each.commands.run("sudo id -u; cat note")).stdout,
          (await each.commands.list()).some((command) => command.pid === pid),
        ];
        return [await look(resumed), await look(fork)];
    """) == [["0\nkept", True]] * 2

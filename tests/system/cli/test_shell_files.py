"""Completions in the real shells, and the man pages."""

import pytest

from support import host, needs, programs

pytestmark = pytest.mark.local

SHARE = programs.BUILD / "share"
SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source <(berth completion bash)"),
    "zsh": (["zsh", "-f", "-i"], f"fpath+={SHARE}/zsh/vendor-completions; "
                                 "autoload compinit; compinit -u -D"),
}


def completions(berth, *words):
    return berth("--complete", *words).split()


def test_commands_options_and_names_are_offered(berth):
    berth("create", "dev")
    berth("create", "demo", "--workspace", "app")
    assert completions(berth, "wor") == ["workspace"]
    assert completions(berth, "workspace", "r") == ["release", "rm", "rollback"]
    assert completions(berth, "create", "--workspace-m") == ["--workspace-mode"]
    assert completions(berth, "exec", "de") == ["demo", "dev"]
    assert completions(berth, "rm", "demo", "dev") == ["dev"]
    assert completions(berth, "workspace", "log", "a") == ["app"]
    assert completions(berth, "exec", "dev", "--", "de") == []


def test_completing_starts_no_broker(private_berth):
    assert completions(private_berth, "exec", "") == []
    assert host.running("berthd") == []


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(berth, shell):
    needs.programs(shell)
    argv, setup = SHELLS[shell]
    berth("create", "lighthouse")
    terminal = berth.on_terminal(*argv, program="env")
    terminal.type(f"{setup}; echo $((6 * 7))\n".encode())
    terminal.wait_for(b"42\r\n")
    terminal.type(b"berth insp\tlig\t\n")
    terminal.wait_for(b'"name": "lighthouse"')


def test_fish_completes(berth):
    needs.programs("fish")
    berth("create", "lighthouse")
    script = "berth completion fish | source; complete -C 'berth inspect lig'"
    assert berth.host_command(["fish", "-N", "-c", script]).stdout == b"lighthouse\n"


@pytest.mark.parametrize("page, words", [("berth", ["workspace rollback", "--workspace-mode"]),
                                         ("berthd", ["--listen"])])
def test_the_man_page_renders_without_a_warning(private_berth, page, words):
    needs.programs("man")
    result = private_berth.host_command(["man", "--warnings", "-l", SHARE / f"man/man1/{page}.1"])
    assert (result.returncode, result.stderr) == (0, b"")
    assert [word for word in words if word.encode() not in result.stdout] == []

"""Shell sessions."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import archives, needs
from support.client import refused


def shell_in(sandbox, name="main"):
    def run(command, **fields):
        result = sandbox.exec(command, shell=name, **fields)
        return result["exitCode"], result["stdout"].strip()

    return run


def check_that_it_survives(run):
    run("mkdir sub; cd sub; export WORD='it'\"'\"'s\nkept'")
    for command, outcome in [("cat <<END\nlast\nEND", (0, "last")), ("echo 'unclosed", (2, "")),
                             ("set -euo pipefail; false", (1, "")), ("exit 3", (3, "")),
                             ("exec false", (1, "")), ("trap 'echo bye' EXIT", (0, "bye")),
                             ("exec > /dev/null", (0, "")), ("cat", (0, ""))]:
        assert run(command) == outcome, command
        assert run('false; echo "${PWD##*/} $WORD$UNSET"') == (0, "sub it's\nkept"), command
    assert run("cd ..; export WORD=new; exit 4")[0] == 4
    assert run("echo $WORD; ls") == (0, "new\nsub")


def test_a_session_survives_whatever_ends_a_command(sandbox):
    check_that_it_survives(shell_in(sandbox))


def test_so_it_does_in_an_image_with_no_bash(api, capabilities):
    needs.capability(capabilities, "imports")
    api.import_image("small", archives.tar(archives.busybox_root()))
    check_that_it_survives(shell_in(api.create(image="small")))


def test_it_keeps_all_that_scripts_set_and_outlasts_a_stop(api):
    sandbox = api.create(env={"GIVEN": "at first", "DROPPED": "at first"})
    run = shell_in(sandbox)
    run("""plain=1; list=(a 'b c'); declare -A map=([k]=v); GIVEN=changed; unset DROPPED; IFS=,
           shopt -s extglob; greet() { echo "hello $1"; }; alias short='echo long'; umask 027
           cd /; cd /tmp""")
    sandbox.stop()
    assert run('echo $plain "${list[1]}" ${map[k]} $GIVEN ${DROPPED-gone} "$IFS"') == (
        0, "1 b c v changed gone ,")
    assert run("greet you; short; umask; cd -; shopt -q extglob") == (0, "hello you\nlong\n0027\n/")
    assert shell_in(sandbox, "other")("echo $plain $GIVEN") == (0, "at first")
    for fields in {"resetShell": True}, {}:
        assert run("echo $plain $GIVEN", **fields) == (0, "at first")


def test_a_secret_is_not_written_down_and_its_new_value_arrives(api, berth):
    berth("secret", "set", "KEY", "first-value")
    run = shell_in(api.create(secrets=["KEY"]))
    assert run("MINE=own-value; echo $KEY") == (0, "first-value")
    assert run("grep -rhoE '(own|first)-value' ~/.berth") == (0, "own-value")
    berth("secret", "set", "KEY", "second-value")
    assert run("echo $KEY") == (0, "second-value")


def test_no_command_runs_in_place_of_a_folder_that_is_gone(sandbox):
    run = shell_in(sandbox)
    run("touch precious; mkdir doomed; cd doomed")
    sandbox.run("rmdir doomed")
    sandbox.start("rm -f ./*", shell="main").wait()
    result = sandbox.exec("rm -f ./*", shell="main")
    assert (result["exitCode"], "was not run" in result["stderr"]) == (1, True)
    assert run("ls") == (0, "precious")


def test_cwd_and_env_change_the_session_and_a_background_command_does_not(sandbox):
    run = shell_in(sandbox)
    run("true", cwd="/tmp", env={"WORD": "$(kept)"})
    process = sandbox.start("echo $PWD $WORD; cd /; WORD=lost", shell="main")
    process.wait_for("/tmp $(kept)")
    process.wait()
    assert run("echo $PWD $WORD") == (0, "/tmp $(kept)")


def test_nothing_waits_for_a_person_and_lines_count_from_the_first(sandbox):
    assert shell_in(sandbox)("echo $PAGER $GIT_PAGER $GIT_TERMINAL_PROMPT") == (0, "cat cat 0")
    assert "line 2: nothing" in sandbox.exec("true\nnothing", shell="main")["stderr"]


@pytest.mark.parametrize("fields", [{"argv": ["true"], "shell": "main"},
                                    {"command": "true", "shell": "../x"},
                                    {"command": "true", "resetShell": True}])
def test_a_session_needs_a_name_and_a_command(api, sandbox, fields):
    with refused("invalid_request"):
        api.post(f"{sandbox.url}/exec", fields)


def test_functions_and_names_like_the_shells_own_stay_as_they_were(sandbox):
    run = shell_in(sandbox)
    run("shopt -s extglob nocasematch; EPOCHS=10; uid=7\n"
        "a() { case $1 in +(x)) ls -d /; esac; }; alias ls='ls -F'\n"
        "shopt -u extglob; z() { echo last; }")
    assert run("declare -f a") == run("declare -f a")
    assert run("shopt -s extglob; a xx; z; echo $EPOCHS $uid") == (0, "/\nlast\n10 7")


def test_a_command_may_be_large_and_is_not_in_the_list_of_processes(sandbox):
    run = shell_in(sandbox)
    assert run("wc -l <<END\n" + "a line\n" * 300_000 + "END") == (0, "300000")
    assert run("grep -c nowhere-else /proc/$$/cmdline; ls /proc/self/fd") == (0, "0\n0\n1\n2\n3")


def test_commands_of_a_session_take_turns(sandbox):
    run = shell_in(sandbox)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, ["count=$((count + 1))"] * 8))
    assert run("echo $count") == (0, "8")


def test_a_session_that_cannot_be_written_stays_whole_and_says_so(sandbox):
    run = shell_in(sandbox)
    run("WORD=kept")
    result = sandbox.exec("trap '' XFSZ; ulimit -f 1; WORD=lost", shell="main")
    assert (result["exitCode"], "cannot write" in result["stderr"]) == (0, True)
    assert run("echo $WORD; ls ~/.berth/shells") == (0, "kept\nmain")

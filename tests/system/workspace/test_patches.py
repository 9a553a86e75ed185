"""`git apply` takes what `berth workspace diff` prints."""

import random

import pytest

from support import needs, trees

pytestmark = pytest.mark.local

BEFORE = r"""
seq 100 > edited; seq 3 > deleted; touch deleted-empty filled; echo text > emptied
printf 'no end' > gains-newline; echo end > loses-newline; printf 'a\r\nb\r\n' > crlf
echo text | tee executable private to-link to-folder 'two words' $'caf\xe9\n"' > /dev/null
ln -s old link; ln -s old to-file; mkdir was-folder; echo text > was-folder/file
printf -- '-- a/x\n++ b/x\n@@ -1 +1 @@\n' > looks-like-a-patch
"""
AFTER = r"""
sed -i '1d; 50s/.*/changed/; 53d; $a added' edited; rm deleted deleted-empty; : > emptied
echo text > filled; echo >> gains-newline; printf end > loses-newline; printf 'a\r\nc\r\n' > crlf
chmod +x executable; chmod 600 private; echo more | tee -a private 'two words' caf* > /dev/null
ln -sfn new link; ln -sf target to-link; rm -r to-file to-folder was-folder
mkdir -p to-folder new/deep; echo text | tee to-file to-folder/file was-folder new/deep/file
touch new/empty; echo last > looks-like-a-patch
"""


def as_git_sees(folder):
    return {path: (entry["mode"][0], entry["mode"][3], entry.get("digest"), entry.get("target"))
            for path, entry in trees.describe(folder).items() if entry["mode"][0] != "d"}


def check_patch(berth, old, new):
    needs.programs("git")
    result = berth.shell(f"""set -eo pipefail; rm -rf patched wanted
        berth workspace export app@{old} patched; berth workspace export app@{new} wanted
        berth workspace diff app@{old} app@{new} | git -C patched apply --whitespace=nowarn""")
    assert result.returncode == 0, result.stderr.decode()
    assert as_git_sees(berth.cwd / "patched") == as_git_sees(berth.cwd / "wanted")


def test_every_kind_of_change_applies_in_both_directions(berth, workspace):
    workspace.commit(BEFORE, AFTER)
    check_patch(berth, 1, 2)
    check_patch(berth, 2, 1)


def test_random_edits_of_text_apply(berth, full):
    dice = random.Random(0)
    texts = {str(number): [] for number in range(500 if full else 40)}
    for _ in range(2):
        for lines in texts.values():
            for _ in range(dice.randrange(12)):
                start = dice.randrange(len(lines) + 1)
                lines[start:start + dice.randrange(4)] = dice.choices("abc ", k=dice.randrange(9))
        files = {name: "\n".join(lines) + dice.choice(["", "\n"]) for name, lines in texts.items()}
        berth("workspace", "import", "app", trees.write(berth.cwd / "in", files))
    check_patch(berth, 1, 2)


def test_a_patch_shows_only_the_lines_near_a_change_and_no_binary(berth, workspace):
    workspace.commit(r"seq 1000 > text; printf 'a\0' > binary",
                     r"sed -i 500d text; printf 'b\0' > binary")
    assert berth("workspace", "diff", "app").splitlines() == [
        "diff --git a/binary b/binary", "Binary files a/binary and b/binary differ",
        "diff --git a/text b/text", "--- a/text", "+++ b/text", "@@ -497,7 +497,6 @@",
        " 497", " 498", " 499", "-500", " 501", " 502", " 503"]

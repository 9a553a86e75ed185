"""Imported images."""

import gzip

import pytest

from support import archives, needs
from support.archives import busybox_root, file, folder, hard_link, oci_layout, symlink, tar
from support.client import Problem, image_path, refused

LOWER = [file("data/kept", b"lower"), file("data/replaced", b"lower"), file("data/deleted"),
         file("gone/file"), file("opaque/old"), file("was-file"), folder("real"),
         symlink("alias", "/real"), file("first", b"linked"), hard_link("second", "first")]
UPPER = [file("data/replaced", b"upper"), file("data/.wh.deleted"), file(".wh.gone"),
         file("opaque/new"), file("opaque/.wh..wh..opq"), folder("was-file"),
         file("alias/through", b"through")]
CONFIG = {"Env": ["PATH=/bin", "A=image", "B=image", "C=image"], "WorkingDir": "/srv",
          "User": "app"}


@pytest.fixture
def images(api, capabilities):
    needs.capability(capabilities, "imports")
    return api


def listed(api, **query):
    return [each["name"] for each in api.items("/v1/images", **query)
            if each["name"] not in api.kept_images]


def sandbox_from(api, archive, **fields):
    api.import_image("example", archive)
    return api.create(image="example", **fields)


def test_importing_works_or_is_refused_as_declared(api, capabilities):
    if capabilities["imports"]:
        assert api.import_image("example", tar(busybox_root()))["layers"] == 1
    else:
        with refused("unsupported"):
            api.import_image("example", tar(busybox_root()))


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["tar", "tar.gz"])
def test_an_image_with_only_busybox_runs_commands_and_file_calls(images, pack):
    sandbox = sandbox_from(images, pack(tar(busybox_root())))
    sandbox.write("in", b"content")
    assert sandbox.run("cat in > out; ls /usr/bin/python3 || pwd") == "/workspace"
    assert sandbox.read("out") == b"content"
    with sandbox.stream(None, terminal={}) as shell:
        shell.send(b"exit $((6 * 7))\n")
        assert shell.expect("exit")["exitCode"] == 42


def test_an_image_with_no_shell_runs_commands_and_file_calls(images, probe):
    sandbox = sandbox_from(images, tar([file("probe", probe, 0o755)]))
    assert sandbox.run(["/probe", "say", "hello"]) == "hello"
    sandbox.write_folder("tree", tar([file("file", b"content")]))
    sandbox.move("tree", "/tmp/tree")
    assert archives.members(sandbox.read_folder("/tmp/tree"))["file"][1] == b"content"
    result = sandbox.exec("true")
    assert result["exitCode"] == 127 and "sh" in result["stderr"]


@pytest.mark.parametrize("form", ["oci", "docker-save"])
def test_layers_apply_in_order_with_whiteouts(images, scratch, form):
    layers = busybox_root(), LOWER, UPPER
    archive = (oci_layout(*layers, **CONFIG) if form == "oci"
               else archives.docker_save(scratch, *layers, **CONFIG))
    sandbox = sandbox_from(images, archive)
    image = images.get(image_path("example"))
    assert [image[key] for key in ("layers", "env", "workingDirectory", "user")] == [
        3, *CONFIG.values()]
    assert sandbox.names("/data") == ["kept", "replaced"]
    assert sandbox.names("/opaque") == ["new"]
    assert not {"gone", ".wh.gone"} & set(sandbox.names("/"))
    assert sandbox.stat("/was-file")["type"] == "directory"
    assert sandbox.run("cat /data/kept /data/replaced /alias/through /second") == (
        "lowerupperthroughlinked")


# Engines that stack layers with overlayfs put a folder in the link's place.
@pytest.mark.native
def test_a_layer_writes_through_a_link_in_a_lower_one(images):
    sandbox = sandbox_from(images, oci_layout(busybox_root(), LOWER, UPPER))
    assert sandbox.read("/real/through") == b"through"


@pytest.mark.parametrize("how", [{}, {"terminal": {}}], ids=["exec", "terminal"])
def test_image_then_sandbox_then_command(broker, images, capabilities, how):
    def seen(sandbox, **fields):
        return sandbox.run("echo $A $B $C $(pwd) $(id -u)", **how, **fields).strip()

    switches = capabilities["switchUser"]
    app, other = (1234, 2000) if switches else (10001, 10001)
    plain = sandbox_from(images, oci_layout(busybox_root(), **CONFIG))
    custom = images.create(image="example", env={"B": "sandbox", "C": "sandbox"},
                           workingDirectory="/tmp", user=str(other))
    for _ in ("before a restart", "after"):
        assert seen(plain) == f"image image image /srv {app}"
        assert seen(custom) == f"image sandbox sandbox /tmp {other}"
        assert seen(custom, env={"C": "command"}, cwd="/etc",
                    user="app" if switches else "sandbox") == f"image sandbox command /etc {app}"
        broker.restart()


def test_the_images_user_owns_the_workspace_and_keeps_its_files(images, capabilities):
    needs.capability(capabilities, "switchUser")
    sandbox = sandbox_from(images, oci_layout(busybox_root(), User="app"))
    sandbox.run("touch /workspace/file /work/file")
    assert sandbox.write("uploaded")["uid"] == sandbox.stat("/srv")["uid"] == 1234
    assert sandbox.stat("/bin/busybox")["uid"] == 0


def test_the_operator_can_set_the_default_image(images, start_broker):
    api = start_broker({"default_image": "example"}).api
    with refused("image_not_found", mentioning="example"):
        api.create()
    api.import_image("example", tar([*busybox_root(), file("marker", b"imported")]))
    assert api.create().read("/marker") == b"imported"


def test_an_image_in_use_is_neither_replaced_nor_removed(images):
    sandbox = sandbox_from(images, tar([*busybox_root(), file("version", b"1")]))
    newer = tar([*busybox_root(), file("version", b"2")])
    with refused("conflict"):
        images.import_image("example", newer)
    with refused("conflict"):
        images.request("DELETE", image_path("example"))
    assert sandbox.read("/version") == b"1"
    sandbox.remove()
    assert sandbox_from(images, newer).read("/version") == b"2"


def test_images_are_listed_by_name_until_removed(images):
    name = "registry.example/team/app:1.0"
    for each in (name, "alpha"):
        images.import_image(each, tar([file("file")]))
    assert listed(images, limit=1) == ["alpha", "host", name]
    images.request("DELETE", image_path(name))
    with refused("image_not_found", mentioning=name):
        images.create(image=name)


def test_a_damaged_image_is_refused(images):
    whole = oci_layout(busybox_root(), User="app")
    for damaged in (whole.replace(b'"app"', b'"bad"'), whole[:len(whole) // 2], b"text" * 999, b""):
        with refused("invalid_request"):
            images.import_image("damaged", damaged)
    assert listed(images) == ["host"]
    images.import_image("whole", whole)


def test_a_layer_touches_nothing_outside_the_image(images, scratch):
    outside = scratch / "outside"
    outside.mkdir()
    (outside / "file").write_text("original")
    for layers in (
        [[file("../" * 12 + f"{outside}/file", b"changed")]],
        [[file(f"{outside}/file", b"changed")]],
        [[symlink("link", outside)], [file("link/file", b"changed")]],
        [[symlink("link", outside)], [file("link/.wh.file")]],
        [[hard_link("link", outside / "file")], [file("link", b"changed")]],
    ):
        try:
            images.import_image("example", oci_layout(*layers))
        except Problem as problem:
            assert problem.document["status"] < 500
        assert (outside / "file").read_text() == "original"
        assert (outside / "file").stat().st_nlink == 1


def test_links_in_an_image_do_not_redirect_the_sandboxs_own_folders(images, scratch):
    outside = scratch / "outside"
    outside.mkdir(mode=0o777)
    links = [symlink(name, outside) for name in ("workspace", "work", "tmp", "dev", "proc", "sys")]
    sandbox = sandbox_from(images, tar([*busybox_root(), *links]))
    sandbox.run("touch /workspace/a /work/b /tmp/c")
    assert sandbox.names("/workspace") == ["a"]
    assert list(outside.iterdir()) == []

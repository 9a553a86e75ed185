"""Images: those built from Dockerfile lines, and snapshots of a sandbox's files."""

import asyncio
import json
import posixpath
import shlex
import string

from stand_ins.machines import PATH
from stand_ins.modal import schema
from stand_ins.modal.rules import Code, new_id, require

BUILDER_VERSION = "2025.06"
# Modal runs everything as root, whatever USER says.
WITHOUT_EFFECT = {"ARG", "CMD", "ENTRYPOINT", "EXPOSE", "LABEL", "SHELL", "STOPSIGNAL", "USER"}
PULL_SECONDS = 0.02  # So that no new build has ended when its id is returned.


class BuildFailure(Exception):
    pass


def instructions_of(commands):
    """Pairs of a keyword and the rest of its line."""
    lines = [line for line in "\n".join(commands).splitlines() if not line.lstrip().startswith("#")]
    words = [line.split(None, 1) for line in "\n".join(lines).replace("\\\n", "").splitlines()]
    return [(each[0].upper(), "".join(each[1:]).strip()) for each in words if each]


class Image:
    def __init__(self, disk, parent=None):
        self.id = new_id("im")
        self.disk = disk
        self.env = dict(parent.env) if parent else {"PATH": PATH}
        self.workdir = parent.workdir if parent else "/"
        self.dockerfile = []
        self.source = None
        self.expiry = None
        self.log = []
        self.result = None
        self.changed = asyncio.Event()

    def report(self, line=None, result=None):
        self.log += [line] if line else []
        self.result = result
        self.changed.set()
        self.changed = asyncio.Event()

    def describe(self):
        runs = [rest for keyword, rest in instructions_of(self.dockerfile) if keyword == "RUN"]
        return {"id": self.id, "name": None, "kind": "snapshot" if self.source else "build",
                "source": self.source, "source_state": "running" if self.source else None,
                "expires_at": self.expiry, "dockerfile": self.dockerfile, "run_lines": runs}


class Images:
    def __init__(self, vendor):
        self._vendor = vendor
        self.by_id = {}
        self._by_recipe = {}
        self._disks = []

    def find(self, image_id, code=Code.NOT_FOUND):
        require(image_id in self.by_id, f"Could not find image with ID '{image_id}'", code)
        return self.by_id[image_id]

    def find_built(self, image_id):
        image = self.find(image_id)
        require(image.result and image.result["status"] == schema.SUCCESS,
                f"Image '{image_id}' has not been built", Code.FAILED_PRECONDITION)
        return image

    def get_or_create(self, request):
        require(request.builder_version == BUILDER_VERSION, "Unsupported image builder version")
        steps = instructions_of(request.image.dockerfile_commands)
        require(steps and steps[0][0] == "FROM", "The Dockerfile must begin with FROM")
        bases = {each.docker_tag: self.find_built(each.image_id)
                 for each in request.image.base_images}
        recipe = request.image.SerializeToString(deterministic=True)
        image = self.by_id.get(self._by_recipe.get(recipe))
        if not image or request.force_build:
            parent = bases.get(steps[0][1])
            image = Image(parent.disk if parent else self._ready_made(steps), parent)
            image.dockerfile = list(request.image.dockerfile_commands)
            self.by_id[image.id] = image
            self._by_recipe[recipe] = image.id
            self._vendor.spawn(self._build(image, recipe, steps, bool(parent)))
        return image

    def _ready_made(self, steps):
        """Steps need the internet, so a test may give the root that they would make."""
        machines = self._vendor.machines
        for word, root in self._vendor.settings["built_roots"].items():
            if any(word in rest for _, rest in steps):
                return machines.layers.of_folder(root)
        return machines.base

    async def _build(self, image, recipe, steps, has_parent):
        await asyncio.sleep(PULL_SECONDS)
        try:
            tag = steps[0][1]
            image.report(f"=> FROM {tag}\n")
            if not has_parent and tag in ("base", *self._vendor.settings["missing_images"]):
                raise BuildFailure(f"Could not pull {tag}: manifest unknown")
            for keyword, rest in steps[1:]:
                image.report(f"=> {keyword} {rest}\n")
                await self._apply(image, keyword, rest)
            image.report(result={"status": schema.SUCCESS})
        except (BuildFailure, OSError, ValueError) as failure:
            self._by_recipe.pop(recipe, None)
            image.report(result={"status": schema.FAILURE, "exception": str(failure)})

    async def _apply(self, image, keyword, rest):
        def expand(text):
            return string.Template(text).safe_substitute(image.env)

        if keyword == "ENV":
            words = shlex.split(rest)
            is_old_form = words and "=" not in words[0]
            pairs = [(words[0], " ".join(words[1:]))] if is_old_form else [
                word.split("=", 1) for word in words]
            image.env.update({name: expand(value) for name, value in pairs})
        elif keyword == "WORKDIR":
            image.workdir = posixpath.join(image.workdir, expand(rest))
        elif keyword == "RUN":
            if self._vendor.settings["runs_build_steps"]:
                await self._run(image, rest)
        elif keyword not in WITHOUT_EFFECT:
            raise BuildFailure(f"The stand-in does not build {keyword}")

    async def _run(self, image, command):
        argv = json.loads(command) if command.startswith('["') else ["/bin/sh", "-c", command]
        machine = await self._vendor.machines.create(image.disk, internet=True, env=image.env)
        try:
            await machine.run(["/bin/mkdir", "-p", image.workdir])
            status, out, err = await machine.run(argv, cwd=image.workdir)
            image.report((out + err).decode(errors="replace"))
            if status != 0:
                raise BuildFailure(f"RUN {command} ended with exit status {status}")
            image.disk = await self._capture(machine)
        finally:
            await machine.destroy()

    async def _capture(self, machine):
        disk = await machine.capture()
        self._disks.append(disk)
        return disk

    async def snapshot(self, sandbox, ttl_seconds):
        image = Image(await self._capture(sandbox.machine), sandbox.image)
        image.source = sandbox.id
        image.expiry = None if ttl_seconds == -1 else self._vendor.now() + ttl_seconds
        image.result = {"status": schema.SUCCESS}
        self.by_id[image.id] = image
        return image

    def forget_expired(self):
        now = self._vendor.now()
        self.by_id = {id: image for id, image in self.by_id.items()
                      if image.expiry is None or now < image.expiry}

    async def remove_unused_disks(self, sandboxes):
        """An image may share its parent's disk, and a sandbox may be about to start from one."""
        images = [*self.by_id.values(), *(each.image for each in sandboxes if not each.result)]
        unused = [disk for disk in self._disks if not any(disk is each.disk for each in images)]
        self._disks = [disk for disk in self._disks if disk not in unused]
        for disk in unused:
            await disk.remove()

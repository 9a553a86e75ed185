"""Disks are stacks of overlay layers. A layer lasts as long as any disk has it."""

import itertools

from stand_ins import linux


class Layers:
    def __init__(self, folder, base):
        self._folder = folder
        self._numbers = itertools.count()
        self.disks = set()
        self.lasting = {}
        self.base = self.of_folder(base)

    def of_folder(self, root):
        """A disk that is never removed."""
        if root not in self.lasting:
            self.lasting[root] = Disk(self, (root,))
        return self.lasting[root]

    def new_folder(self):
        folder = self._folder / f"d{next(self._numbers)}"
        folder.mkdir()
        folder.chmod(0o755)
        return folder


class Disk:
    """Immutable. `layers` has the topmost first."""

    def __init__(self, store, layers):
        self._store = store
        self.layers = layers
        store.disks.add(self)

    def copy(self):
        """Another disk with the same contents, which is removed separately."""
        if self not in self._store.disks:
            raise FileNotFoundError("the disk has been removed")
        return Disk(self._store, self.layers)

    async def remove(self):
        if self in self._store.lasting.values() or self not in self._store.disks:
            return
        self._store.disks.remove(self)
        needed = {layer for disk in self._store.disks for layer in disk.layers}
        if unused := set(self.layers) - needed:
            await linux.call("rm", "-rf", *unused)


class WritableRoot:
    """A disk, mounted at `path` under a layer that takes the changes."""

    def __init__(self, store, disk):
        self._store = store
        self._disk = disk.copy()
        self.folder = store.new_folder()
        self.path, self._changes, work = (self.folder / name for name in ("root", "upper", "work"))
        for folder in self.path, self._changes, work:
            folder.mkdir()
            folder.chmod(0o755)
        lower = ":".join(map(str, disk.layers))
        # Without `volatile`, each unmount would flush the whole of the host's file system.
        linux.mount_overlay(self.path, f"lowerdir={lower},upperdir={self._changes},workdir={work},"
                                       "index=off,metacopy=off,volatile")

    async def capture(self):
        layer = self._store.new_folder()
        if await linux.call("cp", "-a", "--no-target-directory", self._changes, layer) != 0:
            raise OSError("could not copy the machine's changes")
        return Disk(self._store, (layer, *self._disk.layers))

    async def remove(self):
        linux.unmount(self.path)
        await linux.call("rm", "-rf", "--one-file-system", self.folder)
        await self._disk.remove()

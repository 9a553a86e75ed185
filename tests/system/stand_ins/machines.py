"""Real machines for the stand-ins to rent out. Only root can make them."""

import asyncio
import dataclasses
import functools
import os
from pathlib import Path

from stand_ins import linux
from stand_ins.disks import Layers, WritableRoot
from stand_ins.network import Internet, Link
from stand_ins.runc import Container

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class NotRunning(ConnectionError):
    pass


class UnknownUser(LookupError):
    pass


@dataclasses.dataclass
class Account:
    name: str
    uid: int
    gid: int
    home: str
    groups: list


def _find_account(user):
    def table(path):
        return [line.split(":") for line in Path(path).read_bytes().decode().splitlines() if line]

    for name, _, uid, gid, _, home, _ in table("/etc/passwd"):
        if str(user) in (name, uid):
            groups = [int(row[2]) for row in table("/etc/group") if name in row[3].split(",")]
            return Account(name, int(uid), int(gid), home, groups)
    raise UnknownUser(user)


def _in_turn(method):
    """One at a time for each machine, and to its end even if the caller is cancelled."""
    @functools.wraps(method)
    async def call(self, *args, **options):
        async def take_turn():
            async with self._turn:
                return await method(self, *args, **options)

        return await asyncio.shield(take_turn())

    return call


class Machines:
    def __init__(self, folder, base):
        self.runc_state = folder / "runc"
        self.layers = Layers(folder, base)
        self.base = self.layers.base
        self.internet = Internet()
        self.all = set()

    async def open(self):
        await self.internet.open()

    async def create(self, disk, cpus=None, memory_mib=None, internet=False, env=None, user="root"):
        """A running machine. `env` and `user` are the defaults of its commands."""
        machine = Machine(self, disk, cpus, memory_mib, internet, env, user)
        self.all.add(machine)
        try:
            await machine.start()
        except BaseException:
            await machine.destroy()
            raise
        return machine

    async def clear(self):
        await asyncio.gather(*(machine.destroy() for machine in list(self.all)))
        for disk in list(self.layers.disks):
            await disk.remove()


class Machine:
    """A change to the state that it is already in does nothing.

    Changes to `cpus` and `memory_mib` apply from the next start.
    """

    def __init__(self, machines, disk, cpus, memory_mib, internet, env, user):
        self.cpus = cpus
        self.memory_mib = memory_mib
        self.internet = bool(internet)
        self.env = dict(env or {})
        self.user = user
        self._machines = machines
        self._root = WritableRoot(machines.layers, disk)
        self._container = self._link = None
        self._turn = asyncio.Lock()

    @property
    def pid(self):
        """The host's number for its first process, or None."""
        init = self._container and self._container.init
        return init.pid if init and init.returncode is None else None

    @property
    def state(self):
        if not self.pid:
            return "stopped" if self._root else "destroyed"
        return "frozen" if self._container.is_frozen else "running"

    @property
    def running(self):
        return self.state == "running"

    def _require(self, *states):
        if self.state not in states:
            raise NotRunning(f"the machine is {self.state}")

    @_in_turn
    async def start(self):
        self._require("stopped", "running", "frozen")
        if self.pid:
            return await self._container.set_frozen(False)
        await self._halt()
        self._link = await asyncio.to_thread(Link, self._machines.internet)
        await asyncio.to_thread(self._link.route, self.internet)
        self._container = Container(self._machines.runc_state, self._root.folder)
        await self._container.boot(self._root.path, self._link.namespace.path, self.cpus,
                                   self.memory_mib)

    async def _halt(self):
        container, link = self._container, self._link
        self._container = self._link = None
        if container:
            await container.halt()
        if link:
            link.close()

    @_in_turn
    async def stop(self):
        await self._halt()

    @_in_turn
    async def destroy(self):
        await self._halt()
        root, self._root = self._root, None
        if root:
            await root.remove()
        self._machines.all.discard(self)

    @_in_turn
    async def freeze(self):
        self._require("running", "frozen")
        await self._container.set_frozen(True)

    @_in_turn
    async def thaw(self):
        self._require("running", "frozen")
        await self._container.set_frozen(False)

    @_in_turn
    async def capture(self):
        self._require("running", "frozen", "stopped")
        if not self.running:
            return await self._root.capture()
        async with self._container.held_still():
            return await self._root.capture()

    @_in_turn
    async def set_internet(self, is_on):
        self.internet = bool(is_on)
        if self._link:
            await asyncio.to_thread(self._link.route, self.internet)

    async def connect(self, port):
        self._require("running")
        return await self._link.connect(port)

    @_in_turn
    async def exec(self, argv, user=None, env=None, cwd="/"):
        """Raises NotRunning, UnknownUser, or an OSError for the program or for `cwd`."""
        self._require("running")
        account = await self.account(user)
        variables = {"PATH": PATH, "HOME": account.home, "USER": account.name,
                     "LOGNAME": account.name, **self.env, **(env or {})}
        return await self._container.exec(argv, account, variables, cwd)

    async def run(self, argv, input=b"", **options):
        process = await self.exec(argv, **options)
        out, err = await process.communicate(input)
        return process.returncode, out, err

    async def inside(self, function, user="root"):
        """Calls `function()`, which must import nothing, on the machine's files as that user."""
        self._require("running", "frozen", "stopped")
        root = f"/proc/{self.pid}/root" if self.pid else self._root.path
        if user == "root":
            return await linux.call_beneath(root, function)
        account = await self.account(user)
        return await linux.call_beneath(root, function, account.uid, account.gid)

    async def account(self, user=None):
        """Takes a name or a uid."""
        wanted = self.user if user is None else user
        return await self.inside(lambda: _find_account(wanted))

    async def read_file(self, path, acting_as="root"):
        return await self.inside(Path(path).read_bytes, acting_as)

    async def write_file(self, path, data, mode=None, user=None, acting_as="root"):
        """`user` owns it and the parents that it needed. `acting_as` must be allowed to write."""
        owner = await self.account(user)

        def give_away(path):
            if acting_as == "root":
                os.chown(path, owner.uid, owner.gid)

        def write():
            for parent in reversed(Path(path).parents):
                if not parent.exists():
                    parent.mkdir(exist_ok=True)
                    give_away(parent)
            Path(path).write_bytes(data)
            give_away(path)
            if mode is not None:
                os.chmod(path, mode)

        await self.inside(write, acting_as)

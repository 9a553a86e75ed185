"""One sandbox, from its request to its result. It has no stop: once ended, it is only a record."""

import asyncio
import contextlib

from stand_ins.modal import rules, schema
from stand_ins.modal.gvisor import Gvisor
from stand_ins.modal.rules import new_id, require
from stand_ins.modal.vm import Vm

DAY = 24 * 3600
MILLI_CPU_PER_VCPU = 500  # Modal counts physical cores, of two vCPUs each.
DEFAULT_MEMORY_REQUEST = 128
SCHEDULING_SECONDS = 0.2  # With the setting `slow_start`.


def check_definition(definition):
    require(0 < definition.timeout_secs <= DAY, f"The timeout must be from 1 to {DAY} seconds")
    require(not definition.secret_ids, "Secret not found", rules.Code.NOT_FOUND)
    rules.check_command(definition.entrypoint_args, definition)
    if definition.HasField("name"):
        rules.check_name(definition.name, "Sandbox")
    if definition.HasField("runtime"):
        require(definition.runtime in ("gvisor", "vm"), f"Unknown runtime '{definition.runtime}'")

    resources = definition.resources
    for kind, asked, limit in (("CPU", resources.milli_cpu, resources.milli_cpu_max),
                               ("memory", resources.memory_mb, resources.memory_mb_max)):
        require(not limit or 0 < asked <= limit, f"A {kind} limit needs a request no higher")

    ports = [each.port for each in definition.open_ports.ports]
    require(all(0 < port < 1 << 16 for port in ports), "Invalid port")
    require(len(set(ports)) == len(ports), "A port is listed twice")
    require(not any(each.unencrypted for each in definition.open_ports.ports),
            "The stand-in has no unencrypted tunnels", rules.Code.UNIMPLEMENTED)
    require(not ports or definition.network_access.network_access_type != rules.BLOCKED,
            "Cannot specify open ports when the network is blocked")


def runtime_of(definition):
    """None if the choice is left to Modal."""
    asks_for_vm = definition.experimental_options_v2.get("vm_runtime") in ("true", "True")
    return definition.runtime or ("vm" if asks_for_vm else None)


class Sandbox:
    def __init__(self, vendor, request, image, created_at):
        definition = request.definition
        self._vendor = vendor
        self.request = request
        self.image = image
        self.id = new_id("sb", 26)  # The SDK takes 22 characters for the older API's.
        self.task_id = new_id("ta", 26)
        self.name = definition.name or None
        self.tags = {each.tag_name: each.tag_value for each in request.tags}
        self.env = {**image.env, **rules.variables_of(request.secret_sources),
                    "MODAL_SANDBOX_ID": self.id, "MODAL_TASK_ID": self.task_id}
        self.workdir = definition.workdir or image.workdir
        self.internet = rules.reaches_internet(definition.network_access)
        self.cpus = definition.resources.milli_cpu_max / MILLI_CPU_PER_VCPU or None
        self.memory_mib = definition.resources.memory_mb_max or None
        self.ports = {new_id("wo"): each.port for each in definition.open_ports.ports}
        self.created_at = self._used_at = created_at
        self.machine = None
        self.commands = {}  # By exec id, each as the task that starts it.
        self.snapshots = {}  # Likewise, by snapshot id.
        self._connections = 0
        self.forced_state = None
        self.result = None
        self.scheduled = asyncio.Event()  # It has started, or never will.
        self.ended = asyncio.Event()
        self._ending = None

    @property
    def is_running(self):
        return self.scheduled.is_set() and not self._ending

    async def start(self, is_slow):
        try:
            if is_slow:
                await asyncio.sleep(SCHEDULING_SECONDS)
            await self._boot()
            if self.workdir != "/":
                await self.machine.run(["/bin/mkdir", "-p", self.workdir])
            if argv := list(self.request.definition.entrypoint_args):
                process = await self.machine.exec(argv, cwd=self.workdir)
                self._vendor.spawn(self._end_with(process))
        except OSError as error:
            self.end(schema.INIT_FAILURE, exception=str(error), exitcode=128)
        finally:
            self.scheduled.set()

    async def _boot(self):
        definition, broker = self.request.definition, self._vendor.settings["vm_broker"]
        if broker and runtime_of(definition) == "vm":
            self.machine = Vm(broker, self.id, self._vendor.spawn)
            await self.machine.boot(self.cpus, self.memory_mib or definition.resources.memory_mb,
                                    self.env)
        elif self._vendor.settings["runsc"] and runtime_of(definition) == "gvisor":
            self.machine = Gvisor(self._vendor.machines.layers, self.image.disk, self.env,
                                  self._vendor.spawn)
            await self.machine.boot()
        else:
            self.machine = await self._vendor.machines.create(
                self.image.disk, cpus=self.cpus, memory_mib=self.memory_mib,
                internet=self.internet, env=self.env)

    async def _end_with(self, process):
        async def drain(stream):
            while await stream.read(1 << 16):
                pass

        for stream in process.stdout, process.stderr:
            self._vendor.spawn(drain(stream))
        status = await process.wait()
        self.end(schema.FAILURE if status else schema.SUCCESS,
                 exitcode=status if status >= 0 else 128 - status)

    def end(self, status, **details):
        """Returns at once, with a task to await. The first reason given is the one that holds."""
        if not self._ending:
            self._ending = self._vendor.spawn(self._end({"status": status, **details}))
        return self._ending

    async def _end(self, result):
        await self.scheduled.wait()
        await asyncio.gather(*self.commands.values(), *self.snapshots.values(),
                             return_exceptions=True)
        await self.release()
        self.result = result
        self.ended.set()

    async def release(self):
        for command in self.started_commands():
            command.abandon()
        self.commands.clear()
        if self.machine:
            self._vendor.cut_streams(self.machine)
            await self.machine.destroy()

    def started_commands(self):
        return [task.result() for task in self.commands.values()
                if task.done() and not task.exception()]

    def note_use(self):
        self._used_at = self._vendor.now()

    @contextlib.contextmanager
    def connection(self):
        self._connections += 1
        try:
            yield
        finally:
            self._connections -= 1
            self.note_use()

    async def apply_timers(self):
        now, definition = self._vendor.now(), self.request.definition
        running = [each for each in self.started_commands() if not each.ended.is_set()]
        if running or self._connections:
            self.note_use()
        if now >= self.created_at + definition.timeout_secs:
            await self.end(schema.TIMEOUT)
        elif 0 < definition.idle_timeout_secs <= now - self._used_at:
            await self.end(schema.IDLE_TIMEOUT)
        elif self.is_running and not self.machine.running:
            await self.end(schema.FAILURE, exitcode=137)
        else:
            for command in running:
                if command.deadline and now >= command.deadline:
                    command.process.kill_tree()

    def describe(self):
        definition = self.request.definition
        state = "running" if self.is_running else "terminating" if self._ending else "pending"
        return {"id": self.id, "name": self.name, "state": self.forced_state or state,
                "running": self.is_running, "internet": self.internet, "cpus": self.cpus,
                "memory_mib": self.memory_mib, "origin": self.image.id, "tags": self.tags,
                "memory_reserved_mib": definition.resources.memory_mb or DEFAULT_MEMORY_REQUEST,
                "runtime": runtime_of(definition), "request": schema.as_dict(self.request),
                "pid": self.machine.pid if self.is_running else None}

"""One sandbox, and how the API describes it."""

import asyncio
import contextlib
import ipaddress
import secrets

from stand_ins import network
from stand_ins.e2b import wire

ENVD_VERSION = "0.6.13"


def reaches_internet(allow_internet_access, rules):
    def covers(entry):
        return ipaddress.ip_address(network.SERVER) in ipaddress.ip_network(entry, strict=False)

    try:
        denials = [covers(entry) for entry in rules.get("denyOut", [])]
    except ValueError:
        raise wire.refusal(400, "invalid denied CIDR") from None
    for entry in rules.get("allowOut", []):
        # What is no address is a domain, and no domain leads to that server.
        with contextlib.suppress(ValueError):
            if covers(entry):
                return True
    return allow_internet_access is not False and not any(denials)


class Sandbox:
    def __init__(self, serial, request, template, machine):
        self.id = f"i{wire.new_id()}"
        self.serial = serial
        self.request = request
        self.template = template
        self.machine = machine
        self.metadata = request.get("metadata", {})
        self.network = request.get("network", {})
        self.allow_internet_access = request.get("allow_internet_access")
        self.envd_token = secrets.token_hex(32)
        is_private = self.network.get("allowPublicTraffic") is False
        self.traffic_token = secrets.token_hex(32) if is_private else None
        self.state = "running"
        self.reported_state = self.started = self.end = None
        self.commands = set()
        self.turn = asyncio.Lock()
        self._connections = []

    @contextlib.contextmanager
    def serving(self, request):
        transport = request.transport
        self._connections.append(transport)
        try:
            yield
        finally:
            self._connections.remove(transport)

    def cut_connections(self):
        for transport in filter(None, self._connections):
            transport.abort()

    async def pause(self, keeps_memory):
        self.state = "paused"
        self.cut_connections()
        await (self.machine.freeze() if keeps_memory else self.machine.stop())

    async def resume(self, keeps_memory):
        if not keeps_memory:
            await self.machine.stop()
        await self.machine.start()
        self.state = "running"

    def _identity(self):
        alias = {"alias": self.template.name} if self.template.name else {}
        return {"sandboxID": self.id, "templateID": self.template.id, "clientID": "6532622b",
                "envdVersion": ENVD_VERSION, **alias}

    def access(self, domain):
        return {**self._identity(), "domain": domain, "envdAccessToken": self.envd_token,
                "trafficAccessToken": self.traffic_token}

    def listed(self):
        return {**self._identity(), "state": self.reported_state or self.state,
                "startedAt": wire.date(self.started), "endAt": wire.date(self.end),
                "cpuCount": self.template.cpus, "memoryMB": self.template.memory_mib,
                "diskSizeMB": 10240, **({"metadata": self.metadata} if self.metadata else {})}

    def detail(self, domain):
        """It lacks the traffic token, which only creating and connecting give."""
        on_timeout = "pause" if self.request.get("autoPause") else "kill"
        return {**self.listed(), "domain": domain, "envdAccessToken": self.envd_token,
                "allowInternetAccess": self.allow_internet_access, "network": self.network,
                "lifecycle": {"onTimeout": on_timeout, "autoResume": False}}

    def for_tests(self):
        machine = self.machine
        return {"id": self.id, "name": None, "state": self.reported_state or self.state,
                "running": self.state == "running", "internet": machine.internet,
                "cpus": machine.cpus, "memory_mib": machine.memory_mib, "pid": machine.pid,
                "origin": self.request["templateID"], "request": self.request,
                "metadata": self.metadata, "end": self.end}

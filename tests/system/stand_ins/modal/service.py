"""Puts the parts together, and answers the tests' controls."""

import secrets

import grpc

from stand_ins.modal import schema, transport
from stand_ins.modal.account import Account
from stand_ins.modal.control_plane import ControlPlane
from stand_ins.modal.router import Router
from stand_ins.service import Service


class StandIn(Service):
    SETTINGS = {"forgets_idempotency_keys": False, "missing_images": [], "built_roots": {},
                "runs_build_steps": False, "runsc": False, "slow_start": False,
                "token_seconds": 1200, "vm_broker": None}

    def __init__(self, folder, machines):
        super().__init__(folder, machines)
        self.key = f"ak-{secrets.token_hex(11)}:as-{secrets.token_hex(11)}"
        self.account = Account(self)
        self._servers = []

    async def start(self):
        pair = self.private_key.read_bytes(), self.certificate.read_bytes()
        plain, secure = self._servers = [
            grpc.aio.server(options=transport.OPTIONS) for _ in range(2)]
        port = plain.add_insecure_port("127.0.0.1:0")
        tls_port = secure.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
        self.url, self.tls_url = f"http://127.0.0.1:{port}", f"https://localhost:{tls_port}"
        # The SDK insists that a router's URL says https, even where it then dials without TLS.
        for server, router_url in (plain, f"https://127.0.0.1:{port}"), (secure, self.tls_url):
            services = ControlPlane(self, router_url), Router(self)
            server.add_generic_rpc_handlers([transport.Dispatcher(self, services)])
            await server.start()

    async def close(self):
        for server in self._servers:
            await server.stop(None)

    async def reset(self):
        former, self.account = self.account, Account(self)
        for sandbox in former.alive():
            await sandbox.release()

    def note_crash(self, error):
        self._note_crash(error)

    async def tick(self):
        for sandbox in self.account.alive():
            await sandbox.apply_timers()
        self.account.images.forget_expired()
        await self.account.images.remove_unused_disks(self.account.alive())

    async def port_request(self, request, label):
        for sandbox in self.account.alive():
            if label in sandbox.ports and sandbox.is_running:
                with sandbox.connection():
                    return await self.forward(request, sandbox.machine, sandbox.ports[label])
        return self.error(404)

    def cut_streams(self, machine=None):
        """Also breaks each TaskExecStdioRead, which the client can resume."""
        super().cut_streams(machine)
        for sandbox in self.account.alive():
            if machine in (None, sandbox.machine):
                for command in sandbox.started_commands():
                    command.interrupt_readers()

    def sandboxes(self):
        return [each.describe() for each in self.account.alive()]

    def artifacts(self):
        return [each.describe() for each in self.account.images.by_id.values()]

    async def act(self, action, id, *arguments):
        """Modal has no stop. The nearest is to end a sandbox as idle, and its files go with it."""
        if action == "lose_artifact":
            del self.account.images.by_id[id]
        elif action == "state":
            [self.account.find(id).forced_state] = arguments
        else:
            status = {"destroy": schema.TERMINATED, "stop": schema.IDLE_TIMEOUT}[action]
            await self.account.find(id).end(status)

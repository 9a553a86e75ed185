"""The machines' networks, and an internet that has one server and leads nowhere else."""

import asyncio
import ipaddress
import itertools
import socket

from aiohttp import web

from support.namespaces import Namespace

SERVER = "203.0.113.10"
FIRST_MACHINE = ipaddress.ip_address("10.64.0.1")


class Internet:
    def __init__(self):
        self.namespace = Namespace()
        self.namespace.ip(f"address add {SERVER}/32 dev lo")
        self.numbers = itertools.count()

    async def open(self):
        async def answer(_):
            return web.Response(text="internet")

        with self.namespace.entered():
            listener = socket.create_server((SERVER, 80))
        await asyncio.get_running_loop().create_server(
            web.Server(answer, access_log=None), sock=listener)


class Link:
    """One machine's namespace. Its only possible route is the one to SERVER."""

    def __init__(self, internet):
        number = next(internet.numbers)
        self.address = str(FIRST_MACHINE + number)
        self.namespace = Namespace()
        self._is_routed = False
        internet.namespace.ip(
            f"link add m{number} type veth peer name eth0 netns {self.namespace.path}",
            f"address add {SERVER}/32 dev m{number}", f"link set m{number} up",
            f"route add {self.address}/32 dev m{number}")
        self.namespace.ip(f"address add {self.address}/32 dev eth0", "link set eth0 up")

    def close(self):
        self.namespace.close()

    def route(self, is_wanted):
        if is_wanted != self._is_routed:
            self.namespace.ip(f"route {'add' if is_wanted else 'delete'} {SERVER}/32 dev eth0")
            self._is_routed = is_wanted

    async def connect(self, port):
        with self.namespace.entered():
            connection = socket.socket()
        try:
            connection.setblocking(False)
            await asyncio.get_running_loop().sock_connect(connection, (self.address, port))
        except BaseException:
            connection.close()
            raise
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return await asyncio.open_connection(sock=connection, limit=1 << 18)

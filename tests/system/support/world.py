"""A small internet: the broker's host and the test hosts, in two network namespaces of their own.

Neither has a way to any other network, so each address here is one of the tests' own listeners.
"""

import contextlib
import socket

from support import needs, servers
from support.certificates import Authority
from support.namespaces import Namespace

# The public ones are from the ranges kept for documentation.
BROKERS_HOST = "192.0.2.1"
PUBLIC = "203.0.113.10"
OTHER_PUBLIC = "203.0.113.20"
PUBLIC_IPV6 = "2001:db8:1::10"
PRIVATE = "10.77.0.10"
RESOLVER = "10.77.0.53"
PROXY = "10.77.0.80"
ECHO_PORT = 7000
PROXY_ACCOUNT = "staff:p@ss"

RECORDS = {"site.test": PUBLIC, "a.site.test": PUBLIC, "other.test": OTHER_PUBLIC,
           "six.test": PUBLIC_IPV6, "wiki.corp.test": PRIVATE, "forged.test": OTHER_PUBLIC,
           "loopback.test": "127.0.0.1", "host.test": BROKERS_HOST}
# The company's proxy can look this up, and the broker's host cannot.
BEHIND_THE_PROXY = "far.test"


class World(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        needs.root()
        needs.programs("ip", "unshare", "git")
        self.folder = folder
        self.authority = Authority(folder, "world")
        self.host = self.enter_context(contextlib.closing(Namespace()))
        self.outside = self.enter_context(contextlib.closing(Namespace()))
        self._wire()
        # Its certificate does not have the name forged.test.
        tls = self.authority.server_context("site.test", "*.site.test", "other.test",
                                            BEHIND_THE_PROXY)
        with self.outside.entered():
            self.http = self._serve(("::", 80), servers.Site)
            self.https = self._serve(("::", 443), servers.Site, tls)
            self._serve(("::", ECHO_PORT), servers.Echo)
            self.proxy = self._serve((PROXY, 3128), servers.CompanyProxy)
            self.resolver = self.enter_context(
                servers.serving(servers.Resolver((RESOLVER, 53), dict(RECORDS))))
        with self.host.entered():
            self.hosts_own_site = self._serve(("::", 8080), servers.Site)
        self.https.repositories = str(folder)
        self.proxy.account, self.proxy.connect = PROXY_ACCOUNT, self._connect_as_proxy

    def _wire(self):
        self.host.ip(f"link add wire type veth peer name wire netns {self.outside.path}",
                     f"address add {BROKERS_HOST}/24 dev wire",
                     "address add 2001:db8::1/64 dev wire nodad", "link set wire up")
        self.outside.ip("address add 192.0.2.2/24 dev wire",
                        "address add 2001:db8::2/64 dev wire nodad", "link set wire up",
                        *(f"address add {address} dev lo" for address in
                          (PUBLIC, OTHER_PUBLIC, PUBLIC_IPV6, PRIVATE, RESOLVER, PROXY)))
        self.host.ip("route add default via 192.0.2.2", "route add default via 2001:db8::2")

    def _serve(self, *arguments):
        return self.enter_context(servers.serving(servers.TcpServer(*arguments)))

    def _connect_as_proxy(self, host, port):
        with self.outside.entered():
            return socket.create_connection(({**RECORDS, BEHIND_THE_PROXY: PUBLIC}[host], port))

    def with_its_resolver(self):
        """A command that executes its arguments with this world's resolver as the host's."""
        configuration = self.folder / "resolv.conf"
        configuration.write_text(f"nameserver {RESOLVER}\n")
        return ["unshare", "--mount", "sh", "-c",
                'mount --bind "$0" /etc/resolv.conf && exec "$@"', configuration]

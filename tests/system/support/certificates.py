"""A certificate authority of the tests' own."""

import ssl
import subprocess

from support import needs


class Authority:
    def __init__(self, folder, name):
        needs.programs("openssl")
        self._folder = folder
        self._name = name
        self.certificate, self._key = self._make(name)

    def _make(self, name, *options):
        certificate, key = self._folder / f"{name}.pem", self._folder / f"{name}.key"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2", "-subj",
                        f"/CN={name}", "-out", certificate, "-keyout", key, *options],
                       check=True, capture_output=True)
        return certificate, key

    def issue(self, *hosts):
        """The paths of a server's certificate and key."""
        names = ",".join(f"DNS:{host}" for host in hosts)
        return self._make(f"{self._name}-{hosts[0]}", "-CA", self.certificate, "-CAkey", self._key,
                          "-addext", f"subjectAltName={names}",
                          "-addext", "basicConstraints=CA:false")

    def server_context(self, *hosts):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(*hosts))
        return context

    def client_context(self):
        return ssl.create_default_context(cafile=self.certificate)

"""Starts and steers the stand-in for a hosted vendor. They are in tests/system/stand_ins."""

import base64
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from support import base_image, host, needs
from support.wait import DEADLINE


def unpacked_image(name="base"):
    archive = base_image.tar(name)

    def unpack(folder):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        subprocess.run(["tar", "--extract", "--numeric-owner", "--anchored", "--exclude=./work",
                        "--exclude=./workspace", "--file", archive, "-C", folder], check=True)
        # sudo complains of a host name that does not resolve.
        with open(folder / "etc/hosts", "a") as hosts:
            hosts.write("127.0.1.1\tsandbox\n")

    return base_image.cached(f"{archive.stem}-stand-in", unpack)


class StandIn:
    """Also has `url`, `tls_url`, `domain`, `key`, `ca_file`, and what else its vendor describes."""

    def __init__(self, name):
        needs.root()
        needs.programs("runc", "ip", "openssl")
        image = unpacked_image()
        self.name = name
        self.folder = Path(tempfile.mkdtemp(prefix="berth-stand-in-"))
        # In a session of its own, an interrupt leaves it to clean up when its input ends.
        self._process = subprocess.Popen(
            [sys.executable, "-m", "stand_ins", name, self.folder, image],
            cwd=Path(__file__).parent.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            start_new_session=True)
        self.pid = self._process.pid
        host.SERVICES.add(self.pid)
        line = self._process.stdout.readline()
        if not line:
            self.close()
            raise AssertionError(f"the stand-in for {name} did not start")
        self._description = json.loads(line)
        vars(self).update(self._description)

    def close(self):
        try:
            self._process.communicate(timeout=DEADLINE)
        finally:
            self._process.kill()
            self._process.wait()
            host.SERVICES.discard(self.pid)
            for container in self.folder.glob("runc/*"):
                subprocess.run(["runc", "--root", container.parent, "delete", "-f", container.name])
            shutil.rmtree(self.folder, ignore_errors=True)

    def _call(self, *request):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(2 * DEADLINE)
            connection.connect(str(self.folder / "control"))
            connection.sendall(json.dumps(request).encode() + b"\n")
            with connection.makefile("rb") as stream:
                reply = json.load(stream)
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def variables(self):
        """What tests/sdk/hosted/support.js needs."""
        return {"STAND_IN": json.dumps({**self._description, "control": f"{self.folder}/control"}),
                "NODE_EXTRA_CA_CERTS": self.ca_file}

    def sandboxes(self):
        return self._call("sandboxes")

    def artifacts(self):
        return self._call("artifacts")

    def requests(self, method=None, path=None):
        """`path` is searched for. Those for LABEL.sandbox.localhost have that `label`."""
        return [each for each in self._call("requests")
                if method in (None, each["method"]) and re.search(path or "", each["path"])]

    def act(self, action, id, *arguments):
        return self._call("act", action, id, *arguments)

    def set(self, **settings):
        self._call("set", settings)

    def fault(self, method, path, **fields):
        """The fields are those of stand_ins.faults.Fault."""
        self._call("fault", {"method": method, "path": path, **fields})

    def pending_faults(self):
        return self._call("pending_faults")

    def clear_faults(self):
        self._call("clear_faults")

    def advance(self, seconds):
        self._call("advance", seconds)

    def cut_streams(self):
        self._call("cut_streams")

    def run(self, id, argv):
        status, out, err = self._call("run", id, argv)
        return status, base64.b64decode(out), base64.b64decode(err)

    def reset(self):
        """Fails if the stand-in's own code has raised anything since the last one."""
        crashes = self._call("reset")
        assert not crashes, "\n".join(crashes)

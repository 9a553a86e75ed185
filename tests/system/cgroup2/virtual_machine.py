"""A small QEMU machine, with no network, with berth, busybox and the test's own /init."""

import base64
import os
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path

# Generous, because the processor is emulated and the host may be busy.
REPLY_TIMEOUT_SECONDS = 180


def copy(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


def install_program(program, root, folder):
    copy(program, root / folder / program.name)
    libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", libraries):
        copy(library, root / library.lstrip("/"))


def install_berth(root, build):
    for program in *build.glob("bin/*"), *build.glob("libexec/berth/*"):
        install_program(program, root, "usr" / program.parent.relative_to(build))
    for name in "busybox", "newuidmap", "newgidmap":
        install_program(Path(shutil.which(name)), root, "usr/bin")


def fill_root(root, build, kernel):
    for folder in "dev", "etc", "home", "proc", "root", "run", "sys", "tmp", "var":
        (root / folder).mkdir(parents=True)
    for folder in "bin", "sbin", "lib", "lib64":
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")

    install_berth(root, build)
    for applet in set(subprocess.check_output(["busybox", "--list"], text=True).split()):
        if applet != "busybox":
            (root / "usr/bin" / applet).symlink_to("busybox")
    copy(kernel / "overlay.ko", root / "overlay.ko")
    copy(Path(__file__).with_name("serve.sh"), root / "serve")
    # Whatever the umask, the VM's ordinary users must be able to run all this.
    subprocess.run(["chmod", "-R", "a+rX", root], check=True)


class VirtualMachine:
    def __init__(self, scratch, build, kernel, adapt_root):
        root, disk = scratch / "root", scratch / "disk"
        fill_root(root, build, kernel)
        adapt_root(root)
        subprocess.run(["/sbin/mkfs.ext4", "-q", "-d", root, disk, "512M"], check=True)
        self.console = scratch / "console"
        self.qemu = subprocess.Popen([
            # Emulated, because nested KVM is often present but broken.
            "qemu-system-x86_64", "-M", "q35", "-accel", "tcg", "-m", "1024",
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
            # The kernel has NVMe and ext4 built in, so it needs no initramfs.
            "-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe",
            "-device", "nvme,drive=disk,serial=root",
            "-kernel", kernel / "vmlinuz",
            "-append", "root=/dev/nvme0n1 rw rootwait init=/init console=ttyS0 panic=-1 quiet",
            "-serial", f"file:{self.console}", "-serial", "stdio",
        ], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def wait_until_ready(self):
        assert self._read_line() == b"ready"

    def stop(self):
        self.qemu.kill()
        self.qemu.communicate()

    def run(self, user, *argv):
        """Runs a command as that user."""
        script = shlex.join(str(word) for word in argv)
        self.qemu.stdin.write(b"%s %s\n" % (user.encode(), base64.b64encode(script.encode())))
        code, *streams = self._read_line().split(b",")
        stdout, stderr = (base64.b64decode(stream).decode(errors="replace") for stream in streams)
        return subprocess.CompletedProcess(script, int(code), stdout, stderr)

    def _read_line(self):
        line = b""
        while not line.endswith(b"\n"):
            ready = select.select([self.qemu.stdout], [], [], REPLY_TIMEOUT_SECONDS)[0]
            chunk = os.read(self.qemu.stdout.fileno(), 65536) if ready else b""
            if not chunk:
                self.qemu.kill()  # A late reply would be taken for the next command's.
                console = self.console.read_text(errors="replace")
                raise RuntimeError(f"the VM did not answer; its console:\n{console}")
            line += chunk
        return line.strip()

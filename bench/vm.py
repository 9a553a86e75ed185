"""The vm provider, against QEMU booting the same kernel to an init that does nothing."""

import subprocess
from pathlib import Path

from . import peers, process
from .broker import Broker, running_broker, scratch_folder
from .e2b import base_image
from .measure import Contender, Result, ratio, time_in_turn

MARK = b"init has begun"


def make_initramfs(folder: Path) -> Path:
    busybox = Path(peers.find("busybox"))
    (folder / "busybox").write_bytes(busybox.read_bytes())
    (folder / "init").write_bytes(b"#!/busybox sh\necho %s\nexec /busybox sleep 600\n" % MARK)
    for name in "busybox", "init":
        (folder / name).chmod(0o755)
    with open(folder / "initramfs", "wb") as archive:
        subprocess.run([busybox, "cpio", "-o", "-H", "newc"], input=b"busybox\ninit\n", cwd=folder,
                       stdout=archive, stderr=subprocess.DEVNULL, check=True)
    return folder / "initramfs"


def bare_boot(kernel: Path, initramfs: Path, has_kvm: bool) -> Contender:
    """With the processors, memory and kernel options of a default sandbox, and no devices."""
    options = "console=ttyS0 quiet no_timer_check tsc=reliable cryptomgr.notests"
    argv = [peers.find("qemu-system-x86_64"), "-nodefaults", "-no-user-config", "-display", "none",
            "-machine", "q35,smm=off,sata=off,smbus=off,vmport=off", "-smp", "2", "-m", "2048",
            "-accel", "kvm" if has_kvm else "tcg,thread=single",
            "-cpu", "host" if has_kvm else "max,-la57,-svm",
            "-nic", "none", "-serial", "stdio", "-kernel", str(kernel), "-initrd", str(initramfs),
            "-append", options if has_kvm else f"{options} mitigations=off"]
    running: list[subprocess.Popen[bytes]] = []

    def boot() -> None:
        qemu = subprocess.Popen(argv, env=process.ENVIRONMENT, stdin=subprocess.DEVNULL,
                                stdout=subprocess.PIPE)
        running.append(qemu)
        assert qemu.stdout
        if not any(MARK in line for line in qemu.stdout):
            raise RuntimeError("the bare VM did not boot")

    def end() -> None:
        with running.pop() as qemu:
            qemu.kill()

    return Contender(f"bare QEMU, {'KVM' if has_kvm else 'emulated'}", boot, tidy=end)


def contenders(broker: Broker) -> list[Contender]:
    names: list[str] = []

    def forget_booted_state() -> None:
        for path in (broker.home / "vm/cache").glob("starter-*"):
            path.unlink()

    def make_paused() -> None:
        names.append(broker.start_sandbox()["name"])
        broker.request("POST", f"/v1/sandboxes/{names[-1]}/pause")

    return [Contender("berth", broker.start_sandbox, broker.remove_all),
            Contender("berth, first", broker.start_sandbox, broker.remove_all, forget_booted_state),
            Contender("berth, paused", lambda: broker.execute(names[-1], "true"),
                      broker.remove_all, make_paused)]


def create(quick: bool) -> list[Result]:
    peers.find("qemu-system-x86_64")
    with scratch_folder() as folder, running_broker(sandbox_provider="vm") as broker:
        findings = broker.request("POST", "/v1/providers/vm/setup")["findings"]
        has_kvm = findings[-1]["verdict"] == "ok"
        with open(folder / "output", "w") as output:
            broker.cli("image", "import", "base", str(base_image()), stdout=output.fileno())
        broker.reconnect()
        peer = bare_boot(broker.home / "vm/kernel/vmlinuz", make_initramfs(folder), has_kvm)
        usual, first, paused, bare = time_in_turn(*contenders(broker), peer,
                                                  rounds=3 if quick else 15, settle_seconds=0.5)
    return [ratio("create a VM, then a first `true`", usual, bare, reach=1.25),
            ratio("the same for the first VM of its size", first, bare),
            ratio("`true` in a paused VM", paused, bare)]

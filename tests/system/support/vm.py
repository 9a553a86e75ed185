"""Brokers for the vm provider begin with a copy of a home that has a kernel and the base image."""

import contextlib
import os
import shutil
import subprocess

from support import base_image, host, needs
from support.broker import Broker

QEMU = "qemu-system-x86_64"


class Stock:
    def __init__(self, folder):
        needs.programs(QEMU)
        self.home = folder / "home"
        self.home.mkdir()
        self._images = set()
        with self._broker() as api:
            with api.patient():
                report = api.post("/v1/providers/vm/setup")
            needs.that(report["ok"], str(report))
            self.findings = {each["step"]: each for each in report["findings"]}
        self.add_image("base")

    @contextlib.contextmanager
    def _broker(self):
        with contextlib.closing(Broker(self.home, {"sandbox_provider": "vm"})) as broker:
            broker.start()
            yield broker.api

    def add_image(self, name):
        if name in self._images:
            return
        with self._broker() as api, api.patient():
            base_image.import_into(api, name, name)
            sandbox = api.create(image=name)
            sandbox.run(["true"])
            sandbox.remove()
        self._images.add(name)

    def furnish(self, home, with_roots):
        """A VM needs only an image's disk. `with_roots` brings its files too, for native."""
        def copy(source, destination):
            is_constant = "/vm/" in source and not source.endswith("/accelerator")
            (os.link if is_constant else shutil.copy2)(source, destination)

        shutil.copytree(self.home, home, copy_function=copy, dirs_exist_ok=True,
                        ignore=lambda folder, names: ["native"] if "native" in names else [])
        if with_roots:
            subprocess.run([*host.AS_OWNER, "cp", "-al", self.home / "native", home], check=True)

"""The smallest packages that pip and npm will install."""

import gzip
import io
import json
import zipfile

from support.archives import file, tar

WHEEL_NAME = "hello-1.0-py3-none-any.whl"


def wheel():
    members = {
        "hello.py": "def main():\n    print('hello from pip')\n",
        "hello-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: hello\nVersion: 1.0\n",
        "hello-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "hello-1.0.dist-info/entry_points.txt": "[console_scripts]\npip-hello = hello:main\n",
        "hello-1.0.dist-info/RECORD": "",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def npm_package():
    manifest = {"name": "hello", "version": "1.0.0", "bin": {"npm-hello": "index.js"}}
    program = b"#!/usr/bin/env node\nconsole.log('hello from npm')\n"
    return gzip.compress(tar([file("package/package.json", json.dumps(manifest).encode()),
                              file("package/index.js", program)]))

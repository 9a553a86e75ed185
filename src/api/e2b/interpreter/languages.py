"""Which kernel runs which language, and what to tell a user whose template lacks it."""
import shutil
import sys
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from importlib.util import find_spec
from typing import Callable, Optional

from jupyter_kernel import JupyterKernel, PythonKernel, find_kernelspec
from kernel import Kernel, KernelDied
from protocol import Refusal, bad_request
from socket_kernels import BashKernel, NodeKernel

ALIASES = {"js": "javascript", "ts": "typescript", "py": "python", "python3": "python",
           "node": "javascript", "sh": "bash"}


@dataclass(frozen=True)
class Language:
    name: str
    make_kernel: Callable[[], Kernel]
    takes_env: bool = True

    def launch(self, cwd: str) -> Kernel:
        try:
            return self.make_kernel().start(cwd)
        except (OSError, ImportError, KernelDied) as failure:
            raise Refusal(HTTPStatus.INTERNAL_SERVER_ERROR,
                          f"cannot start a {self.name} kernel: {failure}") from None


def canonical_name(name: Optional[str]) -> str:
    name = (name or "python").strip().lower()
    return ALIASES.get(name, name)


def find(name: str) -> Language:
    has_client = find_spec("jupyter_client") is not None
    if name == "python":
        if not (has_client and find_spec("ipykernel")):
            raise missing(name, f"ipykernel and jupyter_client for {sys.executable}")
        return Language(name, PythonKernel)
    if name == "javascript":
        if not shutil.which("node"):
            raise missing(name, "node (18 or later)")
        return Language(name, NodeKernel)
    if name == "bash":
        if not shutil.which("bash"):
            raise missing(name, "bash")
        return Language(name, BashKernel)
    spec = find_kernelspec(name) if has_client else None
    if spec is None:
        raise bad_request(f"this sandbox has no kernel for the language {name!r}: use python, "
                          "javascript or bash, or install a Jupyter kernel for it in the template")
    return Language(name, partial(JupyterKernel, spec), takes_env=False)


def missing(language: str, needs: str) -> Refusal:
    return bad_request(f"this sandbox cannot run {language}: install {needs} in its template, or "
                       "use the image code-interpreter, made by `images/base/build --interpreter`")

"""Jupyter kernels. Their libraries are imported late, since a sandbox may not have them."""
import importlib
import json
import os
import re
import secrets
import select
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Optional

from kernel import FOLDER, Kernel
from protocol import END, Event, error, output

Message = dict[str, Any]

RESULT_FIELDS = {
    "text/plain": "text", "text/html": "html", "text/markdown": "markdown", "text/latex": "latex",
    "image/svg+xml": "svg", "image/png": "png", "image/jpeg": "jpeg", "application/pdf": "pdf",
    "application/json": "json", "application/javascript": "javascript",
    "e2b/data": "data", "e2b/chart": "chart",
}
ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
MESSAGES_PER_POLL = 256


@dataclass(frozen=True)
class Spec:
    argv: list[str]
    env: dict[str, str]
    transport: str = "tcp"  # not every kernel can do ipc
    interrupt_mode: str = "signal"


def find_kernelspec(language: str) -> Optional[Spec]:
    """Does without KernelSpecManager, which would create ~/.ipython."""
    paths: Any = importlib.import_module("jupyter_core.paths")
    for folder in paths.jupyter_path("kernels"):
        for file in sorted(Path(folder).glob("*/kernel.json")):
            with suppress(OSError, ValueError, KeyError):
                spec = json.loads(file.read_bytes())
                if language in (file.parent.name.lower(), spec["language"].lower()):
                    return Spec(
                        [word.replace("{resource_dir}", str(file.parent)) for word in spec["argv"]],
                        spec.get("env", {}), interrupt_mode=spec.get("interrupt_mode", "signal"))
    return None


class JupyterKernel(Kernel):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self._spec = spec
        self._request_id: Optional[str] = None
        self._idle = self._replied = self._failed = False
        self._reply: Message = {}

    def _launch(self, cwd: str, scratch: Path) -> None:
        jupyter: Any = importlib.import_module("jupyter_client")
        transport, key = self._spec.transport, secrets.token_hex().encode()
        host, separator = (str(scratch / "s"), "-") if transport == "ipc" else ("127.0.0.1", ":")
        file, ports = jupyter.connect.write_connection_file(
            str(scratch / "connection.json"), ip=host, key=key, transport=transport)
        self._spawn([word.replace("{connection_file}", file) for word in self._spec.argv], cwd,
                    env={**os.environ, **self._spec.env, "JPY_PARENT_PID": str(os.getpid())})
        self._session = jupyter.session.Session(key=key)
        self._shell, self._control, self._iopub = (
            self._connect(f"{transport}://{host}{separator}{ports[port]}", port == "iopub_port")
            for port in ("shell_port", "control_port", "iopub_port"))
        for channel in self._shell, self._iopub:
            self._watched.register(channel.fileno(), select.POLLIN)

    def _connect(self, address: str, subscribe: bool) -> Any:
        import zmq

        channel = zmq.Context.instance().socket(zmq.SUB if subscribe else zmq.DEALER)
        self._resources.callback(channel.close, linger=0)
        channel.setsockopt(zmq.RECONNECT_IVL, 10)
        channel.setsockopt(zmq.RCVHWM, 0)  # with a limit, the kernel would drop output
        if subscribe:
            channel.setsockopt(zmq.SUBSCRIBE, b"")
        try:
            channel.connect(address)
        except zmq.ZMQError as failure:
            raise OSError(str(failure)) from None
        return channel

    def _greet(self) -> None:
        # A reply without its "idle" means that we subscribed too late to hear it.
        if self._request_id is None or self._replied:
            self._request("kernel_info_request", {}, {})

    def _send(self, code: str, env: dict[str, str]) -> None:
        content = {"code": code, "silent": False, "store_history": True, "user_expressions": {},
                   "allow_stdin": False, "stop_on_error": False}
        self._request("execute_request", content, {"env": env})

    def _request(self, kind: str, content: Message, metadata: Message) -> None:
        message = self._session.msg(kind, content, metadata=metadata)
        self._session.send(self._shell, message)
        self._request_id = message["header"]["msg_id"]
        self._idle = self._replied = self._failed = False
        self._reply = {}

    def _interrupt(self) -> None:
        self._replied = True  # an interrupt at the wrong moment leaves a request without a reply
        if self._spec.interrupt_mode == "message":
            self._session.send(self._control, "interrupt_request", {})
        else:
            super()._interrupt()

    def _receive(self) -> list[Event]:
        events = []
        for reply in self._answers(self._shell):
            self._replied, self._reply = True, reply["content"]
        for message in self._answers(self._iopub):
            kind, content = message["msg_type"], message["content"]
            if kind == "stream":
                events.append(output(content["name"], content["text"]))
            elif kind in ("execute_result", "display_data", "update_display_data"):
                events.append(result(content["data"], is_main=kind == "execute_result"))
            elif kind == "error":
                self._failed = True
                events.append(failure(content))
            elif kind == "status":
                self._idle = content["execution_state"] == "idle"
        if self._request_id and self._idle and self._replied:
            if self._reply.get("status", "ok") != "ok" and not self._failed:
                events.append(failure(self._reply))
            events.append(END)
            self._request_id = None
        return events

    def _answers(self, channel: Any) -> Iterator[Message]:
        """The waiting messages that concern the current request."""
        for _ in range(MESSAGES_PER_POLL):
            if not channel.poll(0):
                return
            _, frames = self._session.feed_identities(channel.recv_multipart())
            message = self._session.deserialize(frames)
            if self._request_id and message["parent_header"].get("msg_id") == self._request_id:
                yield message


class PythonKernel(JupyterKernel):
    def __init__(self) -> None:
        argv = [sys.executable, str(FOLDER / "inside_python.py"), "-f", "{connection_file}"]
        # These would otherwise be in the user's home, which is versioned.
        env = {name: os.environ.get(name, str(FOLDER / "state" / name.lower()))
               for name in ("IPYTHONDIR", "MPLCONFIGDIR", "JUPYTER_RUNTIME_DIR")}
        super().__init__(Spec(argv, env, transport="ipc"))


def result(formats: Message, is_main: bool) -> Event:
    event: Event = {"type": "result", "is_main_result": is_main}
    for mime_type, value in formats.items():
        if mime_type in RESULT_FIELDS:
            event[RESULT_FIELDS[mime_type]] = value
        else:
            event.setdefault("extra", {})[mime_type] = value
    # Like E2B, take the quotes off a string and leave its escapes.
    if quoted := re.fullmatch(r"""(['"])(.*)\1""", str(event.get("text")), re.DOTALL):
        event["text"] = quoted[2]
    return event


def failure(content: Message) -> Event:
    traceback = ANSI_ESCAPE.sub("", "\n".join(content.get("traceback") or []))
    return error(content.get("ename", "ExecutionAborted"), content.get("evalue", ""), traceback)

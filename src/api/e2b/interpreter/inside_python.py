"""The Python kernel's process: ipykernel, with E2B's kinds of result and per-execution envs."""
import datetime
import decimal
import functools
import math
import os
import signal
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, Callable, Optional

from IPython.core.formatters import BaseFormatter
from IPython.display import display
from ipykernel.kernelapp import IPKernelApp
from tornado.ioloop import IOLoop

import charts

OPTIONS = [
    "--HistoryManager.enabled=False",
    "--InteractiveShell.colors=nocolor",
    "--InteractiveShell.display_page=True",
    # The server reads descriptors 1 and 2 itself; ipykernel would lose what comes late.
    "--IPKernelApp.capture_fd_output=False",
]
PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")


def is_instance(value: object, module: str, name: str) -> bool:
    """Does not import the module: if nobody has, the value is none of its."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def refuse(value: object) -> Any:
    raise TypeError(f"{type(value).__name__} has no form in JSON")


def to_json(value: Any, fallback: Callable[[object], Any]) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {str(key): to_json(item, fallback) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [to_json(item, fallback) for item in value]
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return to_json(float(value), fallback)
    if is_instance(value, "numpy", "ndarray") or is_instance(value, "numpy", "generic"):
        if type(native := value.tolist()) is not type(value):
            return to_json(native, fallback)
    return fallback(value)


def collection_json(value: Any) -> Any:
    return to_json(value, refuse) if isinstance(value, (list, dict)) else None


def table_data(value: Any) -> Any:
    if is_instance(value, "pandas", "DataFrame"):
        return to_json({name: column.tolist() for name, column in value.items()}, str)


def chart_data(value: Any) -> Any:
    if is_instance(value, "matplotlib.figure", "Figure"):
        return to_json(charts.describe_figure(value), str)


def add_format(shell: Any, mime_type: str, convert: Callable[[Any], Any]) -> None:
    """Registering by type would not last: matplotlib's backend drops every printer of Figure."""
    formatters = shell.display_formatter.formatters
    fallback = formatters.get(mime_type)

    def format_value(_: object, value: object) -> Any:
        try:
            converted = convert(value)
        except Exception:  # the other formats of the value are still worth having
            converted = None
        return fallback(value) if converted is None and fallback else converted

    formatter = type("Formatter", (BaseFormatter,), {"__call__": format_value})
    formatters[mime_type] = formatter(parent=shell.display_formatter)


class ExecutionEnv:
    """Sets the variables in a request's metadata while its cell runs."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._previous: dict[str, Optional[str]] = {}
        shell.events.register("pre_run_cell", self.apply)
        shell.events.register("post_run_cell", self.restore)

    def apply(self, _: object) -> None:
        self.restore(None)  # an interrupt may have cut the last one short
        env = self._shell.get_parent()["metadata"].get("env", {})
        self._previous = {name: os.environ.get(name) for name in env}
        os.environ.update(env)

    def restore(self, _: object) -> None:
        for name, value in self._previous.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self._previous = {}


class PillowHook:
    """An import hook: as on E2B, an image that a cell shows or saves becomes a result."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Optional[ModuleSpec]:
        spec = PathFinder.find_spec(name, path) if name == "PIL.Image" else None
        if spec:
            loader: Any = spec.loader
            loader.exec_module = functools.partial(self.load, loader.exec_module)
        return spec

    @staticmethod
    def load(exec_module: Callable[[Any], None], module: Any) -> None:
        exec_module(module)
        save = module.Image.save

        @functools.wraps(save)
        def save_and_display(image: Any, fp: Any, *args: Any, **options: Any) -> None:
            save(image, fp, *args, **options)
            from_cell = sys._getframe(1).f_globals.get("__name__") == "__main__"
            if from_cell and isinstance(fp, (str, os.PathLike)) and image.mode in PNG_MODES:
                display(image)

        module.Image.save = save_and_display
        module.Image.show = lambda image, title=None: display(image)


def main() -> None:
    # The user may have modules with the same names as ours.
    del sys.path[0], sys.modules["charts"]
    hook: Any = PillowHook()
    sys.meta_path.insert(0, hook)

    app = IPKernelApp.instance()
    app.initialize(sys.argv[1:] + OPTIONS)
    add_format(app.shell, "application/json", collection_json)
    add_format(app.shell, "e2b/data", table_data)
    add_format(app.shell, "e2b/chart", chart_data)
    ExecutionEnv(app.shell)
    # IPython's own would end the kernel a moment after the cell had succeeded.
    app.shell.push({"exit": sys.exit, "quit": sys.exit}, interactive=False)
    # For subprocess.run(..., stdout=sys.stdout).
    setattr(sys.stdout, "fileno", lambda: 1)
    setattr(sys.stderr, "fileno", lambda: 2)
    # ipykernel cancels an await on SIGINT only once its loop wakes. With a handler for any one
    # signal, asyncio wakes for them all.
    loop: Any = IOLoop.current()
    loop.asyncio_loop.add_signal_handler(signal.SIGURG, lambda: None)
    app.start()


if __name__ == "__main__":
    main()

"""Runs the command, and turns its output into progress, warnings and exceptions."""

import json
import os
import queue
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ._advice import in_python
from ._progress import Progress


class Error(RuntimeError):
    """The command failed."""


class InputError(Error, ValueError):
    """A wrong call, setting or input. Nothing was changed."""


class MoonbayesWarning(UserWarning):
    """Something to know before quoting a result. `code` is its stable name."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


def program() -> str:
    """The command that was installed with this package, unless MOONBAYES_COMMAND names another."""
    if named := os.environ.get("MOONBAYES_COMMAND"):
        if not shutil.which(named):
            raise Error(f"MOONBAYES_COMMAND is {named}, which is not a program")
        return named
    # `pip install --target` puts the command beside the package, and `--prefix` above its site-packages.
    site = Path(__file__).parents[1]
    nearby = [site / "bin", site / "Scripts"]
    if site.name == "site-packages":
        nearby.append(site.parent.parent.parent / "bin")
    schemes = [sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")]
    folders = [*nearby, *(sysconfig.get_path("scripts", scheme) for scheme in schemes), os.environ.get("PATH", "")]
    found = shutil.which("moonbayes", path=os.pathsep.join(map(str, folders)))
    if not found:
        raise Error("the moonbayes command is not installed; install this package with pip")
    return found


def interruptible(stream: Iterable[str]) -> Iterator[str]:
    """The stream's lines. A thread reads them, since `_thread.interrupt_main()` cannot end a read that is waiting."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def read() -> None:
        try:
            for line in stream:
                lines.put(line)
        finally:
            lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            line = lines.get(timeout=0.1)
        except queue.Empty:
            continue
        if line is None:
            return
        yield line


def execute(line: list[str]) -> tuple[int, bytes, str]:
    """Shows the command's progress, and returns its exit status, its standard output and its error message."""
    failure = ""
    progress = Progress()
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            line,
            # The command stops when its standard input closes, which also happens if Python is killed.
            env=os.environ
            | {"MOONBAYES_WATCH_STDIN": "1", "MOONBAYES_JSON_ERRORS": "1"}
            # Without a desktop, Mesa's choice of a GPU prints a line that would be taken for the command's error.
            | ({} if "XDG_RUNTIME_DIR" in os.environ else {"NODEVICE_SELECT": "1"})
            | ({"MOONBAYES_ONE_LINE": "1"} if progress.is_one_line else {}),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as child,
    ):
        assert child.stdin and child.stderr
        try:
            for message in interruptible(child.stderr):
                if failure or message.startswith("error: "):
                    failure += message
                elif not message.startswith("warning: "):
                    progress.show(message)
        except BaseException:
            # The command writes every file atomically, so the work done so far is kept.
            child.stdin.close()
            raise
        finally:
            child.wait()
            progress.clear()
        output.seek(0)
        return child.returncode, output.read(), failure.removeprefix("error: ").strip()


def call(*words: str, progress: bool = False, warns: bool = True, aliases: Mapping[Path, str] | None = None) -> Any:
    """Returns the command's JSON. Call it straight from a public function, whose caller the warnings then point to.

    `aliases` says what an error message should call each file that Python wrote for the command.
    """
    status, output, failure = execute([program(), "--json", *([] if progress else ["--quiet"]), *words])
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    # A command that fails may still have results, and warnings about them.
    result = json.loads(output) if output and status in (0, 1) else {}
    for warning in result.get("warnings", []) if warns else []:
        if warning.get("is_finding"):
            continue
        # A summary's commands are for the run's own folder.
        message = in_python(warning["message"], [warning.get("fix")], words[1] if "format" in result else "")
        warnings.warn(MoonbayesWarning(message, warning["code"]), stacklevel=3)
    if status == 0:
        return result
    # A wrong use of a flag is reported by the parser, in plain text.
    if failure.startswith("{"):
        error = json.loads(failure)
        failure = in_python(error["message"], error["advice"])
    for file, alias in (aliases or {}).items():
        failure = failure.replace(str(file), alias)
    raise (InputError if status == 2 else Error)(failure or f"moonbayes ended with status {status}")

"""Runs the command, and turns what it says into progress, warnings and exceptions."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import warnings
from typing import Any


class Error(RuntimeError):
    """The command failed."""


class InputError(Error, ValueError):
    """A wrong call, setting or input. Nothing was changed."""


class MoonbayesWarning(UserWarning):
    """A doubt about a result. `code` is its stable name."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


def program() -> str:
    """The command that was installed with this package, unless MOONBAYES_COMMAND names another."""
    schemes = [sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")]
    folders = [*(sysconfig.get_path("scripts", scheme) for scheme in schemes), os.environ.get("PATH", "")]
    found = os.environ.get("MOONBAYES_COMMAND") or shutil.which("moonbayes", path=os.pathsep.join(folders))
    if not found:
        raise Error("the moonbayes command is not installed; install this package with pip")
    return found


def call(*words: str, progress: bool = False) -> Any:
    """Returns the command's JSON. Call it straight from a public function, whose caller the warnings then point to."""
    doubts: list[MoonbayesWarning] = []
    failure = ""
    line = [program(), "--json", *([] if progress else ["--quiet"]), *words]
    with (
        tempfile.TemporaryFile() as result,
        subprocess.Popen(line, stdout=result, stderr=subprocess.PIPE, encoding="utf-8") as child,
    ):
        try:
            for said in child.stderr or []:
                if failure or said.startswith("error: "):
                    failure += said
                elif doubt := re.fullmatch(r"warning: (.*) \[(\w+)\]\n", said):
                    doubts.append(MoonbayesWarning(doubt[1], doubt[2]))
                else:
                    print(said, end="", file=sys.stderr, flush=True)
            child.wait()
        except BaseException:
            # A notebook may interrupt Python alone. Every file is written whole, so the work so far is kept.
            child.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
            child.wait()
            raise
        result.seek(0)
        output = result.read()
    for warning in doubts:
        warnings.warn(warning, stacklevel=3)
    if child.returncode == -signal.SIGINT:
        raise KeyboardInterrupt
    if child.returncode:
        message = failure.removeprefix("error: ").strip() or f"moonbayes ended with status {child.returncode}"
        raise (InputError if child.returncode == 2 else Error)(message)
    return json.loads(output)

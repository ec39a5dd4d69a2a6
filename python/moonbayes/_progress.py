"""The command's progress: one line that is rewritten in a notebook or a terminal, and plain lines anywhere else."""

import re
import sys
from typing import Any

TASK_PROGRESS = re.compile(r" *[a-z ]+ (\d+%, .* left|at work for .*|[\d.]+ s)")


def is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    def __init__(self) -> None:
        self.is_one_line = is_notebook() or sys.stderr.isatty()
        self.display: Any = None
        self.width = 0

    def show(self, line: str) -> None:
        if self.is_one_line and TASK_PROGRESS.fullmatch(line.rstrip()):
            self.rewrite(line.strip())
        else:
            self.clear()
            # A notebook shows standard error in the colour of a failure.
            print(line, end="", file=sys.stdout if is_notebook() else sys.stderr, flush=True)

    def rewrite(self, text: str) -> None:
        if not is_notebook():
            print(f"\r{text:{self.width}}\r", end="", file=sys.stderr, flush=True)
        elif self.display is None:
            self.display = sys.modules["IPython"].display.display({"text/plain": text}, raw=True, display_id=True)
        else:
            self.display.update({"text/plain": text}, raw=True)
        self.width = len(text)

    def clear(self) -> None:
        if self.width:
            self.rewrite("")

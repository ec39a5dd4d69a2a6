"""A figure that the command has drawn."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ._command import InputError


@dataclass(frozen=True)
class Figure:
    """One of the figures of a run or a scoreboard. A notebook displays it inline."""

    name: str
    files: dict[str, bytes] = field(repr=False)
    """The contents of the figure's files, keyed by suffix."""

    @classmethod
    def load(cls, folder: Path, name: str) -> "Figure":
        names = sorted(file.stem for file in folder.glob("plots/*.svg"))
        if name not in names:
            raise InputError(f"there is no figure {name!r}; there are {', '.join(names) or 'none'}")
        return cls(name, {kind: (folder / "plots" / f"{name}{kind}").read_bytes() for kind in (".png", ".svg", ".csv")})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Saves the figure as PNG or SVG, or its data as CSV, according to the path's suffix."""
        if (suffix := Path(path).suffix.lower()) not in self.files:
            raise InputError(f"a figure is saved as {', '.join(self.files)}, and {path} has none of those endings")
        Path(path).write_bytes(self.files[suffix])

    def _repr_svg_(self) -> str:
        return self.files[".svg"].decode()

    def _repr_png_(self) -> bytes:
        return self.files[".png"]

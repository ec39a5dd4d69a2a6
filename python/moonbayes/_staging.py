"""Writes a call's tables to the run's folder, and removes them again if the call fails before the run uses them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import _classes
from ._command import InputError
from ._settings import Request


@contextmanager
def staged(request: Request) -> Iterator[None]:
    """Writes the tables. If the block fails before the command has saved its settings, everything new is removed."""
    folder = request.folder
    new_tables = [file for file in request.tables if not file.exists()]
    new_folders = [path for path in (folder / ".tables", folder, *folder.parents) if not path.exists()]
    try:
        for file, text in request.tables.items():
            write(file, text.encode())
        yield
    except BaseException:
        config = folder / "config.toml"
        saved = config.read_bytes() if config.is_file() else b""
        leftovers = [file for file in new_tables if file.name.encode() not in saved]
        if folder in new_folders and not saved:
            # The command takes its lock before it saves anything.
            leftovers += folder.glob(".moonbayes-*")
        for file in leftovers:
            with suppress(OSError):
                file.unlink()
        for path in new_folders:
            # This fails, as it should, for a folder that has anything in it.
            with suppress(OSError):
                path.rmdir()
        raise
    if request.classes:
        write(folder / _classes.FILE, request.classes.encode())


def write(file: Path, content: bytes) -> None:
    if file.is_file() and file.read_bytes() == content:
        return
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"cannot keep a run in {file.parents[1]}: {error.strerror}") from None
    file.write_bytes(content)

"""Writes the command's advice, which comes as data, as Python."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

# The function that does each command's work, and the call that follows it.
CALLS = {
    "study": ("study", ""),
    "train": ("study", ""),
    "llc": ("study", ""),
    "twins": ("study", ""),
    "compare": ("study", ""),
    "sample": ("posterior", ""),
    "judge": ("posterior", ".judge()"),
    "report": ("open", ".report()"),
}
# The Python equivalent of each of the command's options. {} is its value.
OPTIONS = {
    "axes": "axes={}",
    "by-position": "an array, such as X.to_numpy(),",
    "chains": "them a chain axis",
    "label-units": 'Predictions(values, units="label")',
    "layers": 'Weights(networks, {}.split(","))',
    "unchecked": "unchecked=True",
    "units": "units={}",
}


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def setting_value(text: str) -> str:
    """A setting's value as a Python literal. A number stays a string unless Python prints it exactly as written."""
    for number in (int, float):
        with suppress(ValueError):
            if text[-1:].isdigit() and str(number(text)) == text:
                return text
    return {"true": "True", "false": "False", "": "None"}.get(text, literal(text))


def settings_argument(advice: Mapping[str, Any], folder: str) -> list[str]:
    """The argument `settings`, if the advice needs one."""
    settings = {key: setting_value(value) for key, value in advice["settings"].items()}
    if "config" in advice["options"]:
        settings = {"config": literal(os.path.join(folder, advice["options"]["config"]))} | settings
    pairs = ", ".join(f"{literal(key)}: {value}" for key, value in settings.items())
    return [f"settings={{{pairs}}}"] if pairs else []


def as_python(advice: Mapping[str, Any], folder: str) -> str:
    """The advice as Python code. Advice that has no Python equivalent stays a shell command."""
    if advice["command"] is None:
        options = [OPTIONS[name].format(literal(value)) for name, value in advice["options"].items()]
        return ", ".join(options + settings_argument(advice, folder))
    if advice["command"] not in CALLS:
        return str(advice["text"])
    function, then = CALLS[advice["command"]]
    path = os.path.normpath(os.path.join(folder, advice["paths"][0]))
    arguments = [f"path={literal(path)}", *settings_argument(advice, folder)]
    if "engine" in advice["options"] and function != "open":
        arguments.append(f"engine={literal(advice['options']['engine'])}")
    return f"moonbayes.{function}({', '.join(arguments)}){then}"


def in_python(message: str, all_advice: Iterable[Mapping[str, Any] | None], folder: str = "") -> str:
    """The message with each piece of its advice as Python. `folder` is where the paths in that advice start."""
    for advice in filter(None, all_advice):
        message = message.replace(advice["text"], as_python(advice, folder))
    return message

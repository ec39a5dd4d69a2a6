"""The command's advice, as Python."""

import json
import os
import re
import shlex
from contextlib import suppress
from typing import Any

# A word of the shell's, which may have quoted parts.
WORD = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|[^\s'"`]*[^\s'"`.,;])+"""
SHORT_FLAGS = {"--seeds": "sgd.seeds", "--epochs": "sgd.epochs", "--lr": "sgd.lr", "--xi": "tempering.xi"}
# The call that does each command's work, and what follows it.
CALLS = {
    "study": ("study", ""),
    "train": ("study", ""),
    "llc": ("study", ""),
    "twins": ("study", ""),
    "sample": ("posterior", ""),
    "judge": ("posterior", ".judge()"),
    "report": ("open", ".report()"),
}
FLAGS = {
    r"add --unchecked": "pass unchecked=True",
    r"give --by-position": "give an array, such as X.to_numpy(),",
    r"--units (\w+)": r'units="\1"',
    r"--axes (independent|draw,chain)": r'axes="\1"',
    r"--axes": "axes=",
    rf"--label-units {WORD}": 'Predictions(values, units="label")',
    r"--label-units": 'units="label"',
    r"as in --layers (\S+)": r'as in Weights(networks, "\1".split(","))',
    r"give --chains if": "stack them along a chain axis if",
    r"judge the means as the tensor `predictions` .*": "judge Predictions(means, noise=standard_deviations)",
}


def literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def as_settings(words: list[str], folder: str) -> str:
    """The argument `settings` for these flags. `folder` is where their paths start."""
    pairs = []
    for flag, value in zip(words, words[1:], strict=False):
        if flag == "--set":
            key, _, value = value.partition("=")
        elif flag == "--config":
            key, value = "config", os.path.join(folder, value)
        elif not (key := SHORT_FLAGS.get(flag, "")):
            continue
        is_number = re.fullmatch(r"(0|[1-9]\d*)(\.\d*[1-9])?(e-?\d+)?", value)
        spelled = {"true": "True", "false": "False", "": "None"}.get(value, value if is_number else literal(value))
        pairs.append(f"{literal(key)}: {spelled}")
    return "settings={" + ", ".join(pairs) + "}" if pairs else ""


def in_python(message: str, folder: str = "") -> str:
    """`folder` is where the paths in the message's commands start. What Python has no call for stays a command."""

    def call(found: re.Match[str]) -> str:
        with suppress(ValueError, KeyError):
            command, path, *flags = shlex.split(found[1])
            function, then = CALLS[command]
            arguments = [f"path={literal(os.path.normpath(os.path.join(folder, path)))}", as_settings(flags, folder)]
            return f"`moonbayes.{function}({', '.join(filter(None, arguments))}){then}`"
        return found[0]

    def settings(found: re.Match[str]) -> str:
        with suppress(ValueError):
            return as_settings(shlex.split(found[0]), folder)
        return found[0]

    message = re.sub(r"`moonbayes ([^`]*)`", call, message)
    message = re.sub(rf"--set {WORD}(?: --set {WORD})*", settings, message)
    for flag, instead in FLAGS.items():
        message = re.sub(flag, instead, message)
    return message

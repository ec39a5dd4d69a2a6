"""The tests use the installed package if there is one, and otherwise this checkout's, as `cargo test` builds it."""

import importlib.util
import os
import signal
import sys
from pathlib import Path

import pytest

if importlib.util.find_spec("moonbayes") is None:
    ROOT = Path(__file__).parents[2]
    sys.path.insert(0, str(ROOT / "python"))
    os.environ.setdefault("MOONBAYES_COMMAND", str(ROOT / "target/debug/moonbayes"))
os.environ["MOONBAYES_DRAFT"] = "thumbnails rough-intervals no-cross-checks"
# A shell starts a background job with SIGINT ignored, and a test that interrupts would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """`posterior` with few particles and no hidden layer unless one is asked for, in a new folder."""
    from problem import SMALL

    import moonbayes

    def sample(*data, settings=None, **arguments):
        shape = {} if "like" in arguments else {"hidden": []}
        path = tmp_path_factory.mktemp("run")
        return moonbayes.posterior(*data, **shape | arguments, settings=SMALL | (settings or {}), path=path)

    return sample

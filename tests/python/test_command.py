"""How the command is found, heard and stopped, and what a call that fails leaves on disk."""

import _thread
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from problem import SMALL, X, Y

import moonbayes
from moonbayes._command import program

pytestmark = pytest.mark.filterwarnings("ignore::moonbayes.MoonbayesWarning")
posix = pytest.mark.skipif(os.name != "posix", reason="it needs signals, locks or a shell script")
# A study that would take many minutes.
ENDLESS = {"sgd.seeds": 100_000}


def on_disk():
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in Path().rglob("*")}


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def chunks():
    return sorted(Path("run").glob("store/sgd/*/*.safetensors"))


def is_busy():
    """A command holds this lock for as long as it works in the folder."""
    import fcntl

    with open("run/.moonbayes-busy") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@pytest.fixture
def stand_in(tmp_path_factory, monkeypatch):
    """Replaces the command with a shell script."""

    def install(script):
        file = tmp_path_factory.mktemp("bin") / "moonbayes"
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)
        monkeypatch.setenv("MOONBAYES_COMMAND", str(file))

    return install


def test_a_doubt_is_one_warning_at_the_callers_line(capsys):
    with pytest.warns(moonbayes.MoonbayesWarning) as caught:
        run = moonbayes.posterior(X, Y, hidden=[], settings=SMALL | {"likelihood.noise": 2})
    assert [one.message.code for one in caught] == [one["code"] for one in run.summary["warnings"]]
    assert caught[0].filename == __file__ and "warning:" not in capsys.readouterr().err


def test_advice_is_python_that_can_be_pasted():
    with pytest.warns(moonbayes.MoonbayesWarning) as caught:
        run = moonbayes.posterior(X, Y, hidden=[], settings=SMALL | {"likelihood.noise": 2}, path="it's mine")
    [advice] = [str(one.message).split("`")[1] for one in caught if one.message.code == "evidence_rising"]
    assert eval(advice).path == run.path and run.summary["criteria"]["noise"] < 0.6
    with pytest.raises(moonbayes.InputError, match=r"smc.budget is 0.00001") as refusal:
        moonbayes.posterior(X, Y, hidden=[2], settings=SMALL | {"smc.budget": 1e-5})
    assert eval(str(refusal.value).split("`")[1]).summary["reference"]["sound"]
    with pytest.raises(moonbayes.InputError, match=r'settings={"data.task": "classification"} or settings={"data.task'):
        moonbayes.posterior(X, 3 + np.arange(60) % 6)


@posix
def test_warnings_come_from_the_json_even_if_the_command_then_fails(stand_in):
    result = json.dumps({"warnings": [{"code": "odd", "message": "two\nlines [x]"}]})
    stand_in(f"printf %s '{result}'; echo 'warning: other [other]' >&2; echo 'error: it broke' >&2; exit 1")
    with pytest.warns(moonbayes.MoonbayesWarning) as caught, pytest.raises(moonbayes.Error, match="^it broke$"):
        moonbayes.posterior("moons")
    assert [(one.message.code, str(one.message)) for one in caught] == [("odd", "two\nlines [x]")]


@pytest.mark.parametrize("path", [None, "new/nested/run", "empty", "other", "file/run"])
def test_a_refused_call_leaves_nothing(path):
    Path("empty").mkdir()
    Path("other").mkdir()
    Path("other/thesis.tex").write_text("mine")
    Path("file").write_text("mine")
    before = on_disk()
    with pytest.raises(moonbayes.InputError):
        moonbayes.posterior(X, Y, test=(X[:5], Y[:5]), path=path, settings={"prior.sigma": -1})
    assert on_disk() == before


def test_a_refused_call_leaves_a_run_as_it_was():
    moonbayes.posterior(X, Y, hidden=[], path="run", settings=SMALL)
    before = on_disk()
    for labels in (Y, -Y):
        with pytest.raises(moonbayes.InputError, match="prior.sigma"):
            moonbayes.study(X, labels, path="run", settings={"prior.sigma": -1})
    with pytest.raises(moonbayes.InputError, match="^X and y: .*one class"):
        moonbayes.posterior(X, np.ones(60), task="classification", path="run")
    assert on_disk() == before


@posix
def test_an_interrupt_before_the_run_is_made_leaves_nothing(stand_in):
    stand_in("touch new/run/.moonbayes-lock; cat")

    def interrupt():
        wait_until(Path("new/run/.moonbayes-lock").exists)
        time.sleep(0.1)
        _thread.interrupt_main()

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        moonbayes.posterior(X, Y, path="new/run")
    assert on_disk() == {}


@posix
def test_interrupt_main_stops_a_silent_command_and_keeps_its_work():
    def interrupt():
        wait_until(chunks)
        _thread.interrupt_main()

    threading.Thread(target=interrupt).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        moonbayes.study(X, Y, path="run", settings=ENDLESS, progress=False)
    assert time.monotonic() - began < 30 and not is_busy()
    assert chunks() and list(Path("run/.tables").iterdir()) and "none yet" in repr(moonbayes.open("run"))


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_signal_to_python_alone_stops_the_command(name):
    code = f"import sys; sys.path[:0] = {sys.path!r}; import moonbayes; moonbayes.study(path='run', settings={ENDLESS})"
    python = subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        wait_until(chunks)
        assert is_busy()
        python.send_signal(getattr(signal, name))
        wait_until(lambda: not is_busy())
    except BaseException:
        os.killpg(python.pid, signal.SIGKILL)
        raise
    assert ("KeyboardInterrupt" in python.communicate()[1]) == (name == "SIGINT") and chunks()


@posix
@pytest.mark.parametrize("packages", [".", "lib/python3/site-packages"], ids=["--target", "--prefix"])
def test_the_command_is_found_where_pip_puts_it(packages):
    shutil.copytree(Path(moonbayes.__file__).parent, Path("home", packages, "moonbayes"))
    command = Path("home/bin/moonbayes").absolute()
    command.parent.mkdir()
    command.symlink_to(program())
    environment = os.environ | {"PYTHONPATH": str(Path("home", packages).absolute()), "MOONBAYES_COMMAND": ""}
    code = "from moonbayes._command import program; print(program())"
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == str(command)


def test_the_engine_reaches_the_command_and_stays_with_the_run():
    try:
        run = moonbayes.posterior(X, Y, hidden=[], settings=SMALL, engine="gpu", path="run")
    except moonbayes.InputError as error:
        assert "no GPU" in str(error)
        pytest.skip(str(error))
    run.report()
    assert run.engine == "gpu" and "--engine=gpu" in (run.path / "report.html").read_text(encoding="utf-8")

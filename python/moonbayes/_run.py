"""A run's folder, and the calls that make one."""

import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from . import _classes, _csv, _methods
from ._advice import in_python
from ._command import InputError, call
from ._data import Points, points_text
from ._display import as_html, as_text, format_number, with_error
from ._figure import Figure
from ._scoreboard import Scoreboard
from ._settings import StrPath, prepare
from ._staging import staged
from ._tables import Table

Task = Literal["classification", "regression"]
Engine = Literal["simd", "candle", "gpu"]
Sample = Literal["smc", "sgld", "sgd"]
Axes = Literal["chain,draw", "draw,chain", "independent"]

# The number of training points at which a module's own outputs are checked.
CHECKED_POINTS = 64


def by_chain(stack: NDArray[np.float32], metadata: dict[str, str]) -> NDArray[np.float32]:
    """An exported tensor, with its first axis cut into the chains that the file's `metadata` lists."""
    if "chain_lengths" not in metadata:
        return stack.reshape(len(json.loads(metadata.get("chains", "[0]"))), -1, *stack.shape[1:])
    lengths = np.array(json.loads(metadata["chain_lengths"]))
    chains = np.full((len(lengths), lengths.max(), *stack.shape[1:]), np.nan, dtype=stack.dtype)
    chains[np.arange(lengths.max()) < lengths[:, None]] = stack
    return chains


class Run:
    """A run's folder. Everything is read from there when it is asked for, so the command may work on it too."""

    def __init__(self, path: StrPath, progress: bool = True, engine: Engine = "simd") -> None:
        self.path = Path(path).absolute()
        self.engine = engine
        self.progress = progress

    @property
    def summary(self) -> dict[str, Any]:
        """The contents of the run's summary.json."""
        try:
            return dict(json.loads((self.path / "summary.json").read_bytes()))
        except FileNotFoundError:
            raise InputError(f"{self.path} has no results yet; make the call that began it again") from None

    @property
    def scoreboard(self) -> Scoreboard:
        return Scoreboard(self.summary, self.path)

    @property
    def training_data(self) -> Points:
        """The features and the labels as the network sees them, each with a row a point. Classes count from 0."""
        return self._read_points("data.csv")

    @property
    def test_points(self) -> NDArray[np.float32]:
        """The points for `Predictions`, as the network sees them: the test set, or else the training set."""
        return self._read_points("test.csv" if (self.path / "test.csv").exists() else "data.csv")[0]

    @property
    def feature_names(self) -> list[str]:
        """The features that the network sees. A categorical column gives one, `column=category`, for each category."""
        # Summaries of earlier releases lack the key, and have one column of labels.
        count = self.summary.get("features", -1)
        return _csv.header(self.path / "data.csv")[:count]

    def _read_points(self, name: str) -> Points:
        # Only the command knows what the two files should contain.
        for warning in call("status", str(self.path), warns=False).get("warnings", []):
            if warning["code"] == "data_file_altered":
                raise InputError(in_python(warning["message"], [warning["fix"]]))
        end = len(self.feature_names)
        values = np.column_stack([_csv.numbers(cells) for _, cells in _csv.read(self.path / name)])
        return Points.from_columns(_csv.header(self.path / name), values.astype(np.float32), end)

    def draws(
        self, what: Sample = "smc", nbeta: float | None = None, *, unchecked: bool = False, clusters: bool = False
    ) -> dict[str, NDArray[np.float32]]:
        """Arrays with the axes (chain, draw, …), named as by `nn.Sequential`.

        Independent solutions are one chain. Imported chains keep their own, and any shorter ones end in NaN.

        A posterior with a learned noise also has `noise`. One that failed its checks is given only if `unchecked`.
        With `clusters`, `cluster` has each network's nearest cluster of the solutions, where 0 is C1.
        """
        return self._exported(what, nbeta, ["--unchecked"] * unchecked + ["--clusters"] * clusters)

    def _exported(self, what: Sample, nbeta: float | None, flags: list[str]) -> dict[str, NDArray[np.float32]]:
        with tempfile.TemporaryDirectory() as scratch:
            file = f"{scratch}/draws.safetensors"
            nbeta_flags = [] if nbeta is None else [f"--nbeta={nbeta}"]
            call("export", str(self.path), file, f"--what={what}", *flags, *nbeta_flags)
            with safe_open(file, "numpy") as opened:  # type: ignore[no-untyped-call,unused-ignore]
                metadata = opened.metadata()
                stacks = {name: opened.get_tensor(name) for name in opened.keys()}
        return {name: stack if name == "observed" else by_chain(stack, metadata) for name, stack in stacks.items()}

    def predict(
        self, X: Any, units: Literal["original", "standardized"] | None = None, *, unchecked: bool = False
    ) -> dict[str, NDArray[Any]]:
        """The columns of `moonbayes predict`. A data frame is matched by name, and classes have the type of `y`.

        The points are on their original scale, unless they are rows of `training_data` or `test_points`.
        `units` states their scale. A posterior that failed its checks is used only if `unchecked`.
        """
        points = Table.from_array_like(X, "X")
        features = self.feature_names
        text, by_position = points_text(points, features, self.summary.get("feature_columns", features))
        with tempfile.TemporaryDirectory() as scratch:
            given = Path(scratch, "points.csv")
            out = Path(scratch, "out.csv")
            given.write_bytes(text.encode())
            flags = (["--by-position"] if by_position else []) + ([f"--units={units}"] if units else [])
            flags += ["--unchecked"] if unchecked else []
            call("predict", str(self.path), str(given), str(out), *flags, aliases={given: "X"})
            columns = dict(_csv.read(out)[len(features) :])
        if any(len(cells) != points.rows for cells in columns.values()):
            raise InputError(f"X must have the run's features ({', '.join(features)}) by name, and no missing value")
        classes = list(
            dict.fromkeys(name[len("smc_p_") :] for name in columns if name.startswith(("sgd_p_", "smc_p_")))
        )
        return {
            name: _classes.restore_label_type(self.path, classes, [_csv.unescaped(cell) for cell in cells])
            if name in ("sgd_class", "smc_class")
            else _csv.numbers(cells)
            for name, cells in columns.items()
        }

    def judge(
        self,
        methods: Mapping[str, Any] | None = None,
        /,
        *,
        forget: Iterable[str] = (),
        axes: Axes | None = None,
        **named: Any,
    ) -> Scoreboard:
        """Ranks these methods, and those that the run remembers, by their distance from the posterior.

        A method is a PyTorch module, a state dict or a list of either; a dict of arrays with the leading axes
        (chain, draw) or (draw); `Weights`; `Predictions`; or the paths of safetensors files.
        `axes` is the order of the two leading axes, for every method of this call that has two. Of draws along one axis
        it says that they are chains that take turns ("draw,chain"), or "independent".
        """
        flags = [f"--forget={name}" for name in ([forget] if isinstance(forget, str) else forget)]
        flags.append(f"--engine={self.engine}")
        if axes is not None:
            flags.append(f"--axes={axes}")
        points = self.training_data[0][:CHECKED_POINTS]
        words: list[str] = []
        aliases: dict[Path, str] = {}
        with tempfile.TemporaryDirectory() as scratch:
            for index, (name, method) in enumerate({**(methods or {}), **named}.items()):
                if "=" in name:
                    raise InputError(f"a method's name cannot contain `=`, as `{name}` does")
                if isinstance(method, _methods.Predictions) and method.units == "label":
                    flags.append(f"--label-units={name}")
                file = Path(scratch, f"{index}.safetensors")
                aliases[file] = f"`{name}`"
                try:
                    words += [f"{name}=", *_methods.files(method, points, file)]
                except InputError as error:
                    raise InputError(f"`{name}`: {error}") from error.__cause__
            summary = call("judge", str(self.path), *flags, "--", *words, progress=self.progress, aliases=aliases)
        return Scoreboard(summary, self.path)

    def report(self) -> Path:
        """Updates report.html, the figures and the tables, and returns the page's path. It samples nothing."""
        call("report", str(self.path), warns=False)
        return self.path / "report.html"

    def figure(self, name: str) -> Figure:
        """One of the report's figures, such as "fig3", "fig4b" or "predictions"."""
        if not (self.path / "plots" / f"{name}.svg").exists():
            self.report()
        return Figure.load(self.path, name)

    def to_arviz(self, what: Sample = "smc", nbeta: float | None = None) -> Any:
        """The draws, with the log likelihood and the observed labels as `y`, both in the label's own units.

        A learned noise is among the draws, and a fixed one is constant data. It is in the label's units too, with an
        axis for the targets if there are several. Each replicate is a chain.
        """
        import arviz

        draws = self._exported(what, nbeta, ["--log-likelihood"])
        observed = draws.pop("observed")
        groups = {
            "log_likelihood": {"y": draws.pop("log_likelihood")},
            "observed_data": {"y": observed[:, 0] if observed.shape[1] == 1 else observed},
            "posterior": draws,
        }
        criteria = self.summary.get("criteria") or {}
        if "noise" in draws:
            scales = np.array(criteria["label_noise"], dtype=np.float32) / criteria["noise"]
            draws["noise"] = np.multiply.outer(draws["noise"], scales.squeeze())
        elif criteria.get("label_noise") and nbeta is None:
            groups["constant_data"] = {"noise": np.array(criteria["label_noise"], dtype=np.float32)}
        return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)

    def _lines(self) -> list[list[str]]:
        summary = self.summary
        lines = [["run", str(self.path)], ["model", f"{summary['parameters']} parameters, {summary['n']} points"]]
        if reference := summary.get("reference"):
            lines.append(["posterior", "passed its checks" if reference["sound"] else "failed its checks"])
        criteria = summary.get("criteria")
        if criteria and criteria["log_evidence"] is None:
            lines.append(["log evidence", "withheld"])
        elif criteria:
            lines.append(["log evidence", format_number(criteria["log_evidence"], criteria["log_evidence_interval"])])
            if noises := criteria.get("label_noise"):
                lines.append(
                    ["noise, in the label's units", ", ".join(format_number(noise, digits="#.3g") for noise in noises)]
                )
            for name, key in [("λ(n)", "lambda"), ("WAIC", "waic")]:
                lines.append([name, with_error(criteria[key], criteria[f"{key}_se"])])
            if any(warning["code"] == "waic_unreliable" for warning in summary["warnings"]):
                lines[-1][1] += " (unreliable)"
        scores = (summary.get("smc") or {}).get("scores") or {}
        points = "test" if (self.path / "test.csv").exists() else "training"
        for name, key in [("RMSE", "rmse"), ("accuracy", "accuracy"), ("log loss", "log_loss")]:
            if scores.get(key) is not None:
                lines.append([f"{points} {name}", format_number(scores[key], digits="#.3g")])
        if summary["sgd"] and (answers := summary.get("answers")):
            lines.append(["does SGD follow the posterior?", answers["posterior"]["answer"]])
            lines.append(["a tempered one?", answers["tempered"]["answer"]])
        warnings = [warning for warning in summary["warnings"] if not warning.get("is_finding")]
        codes = ", ".join(dict.fromkeys(warning["code"] for warning in warnings))
        return [*lines, ["warnings", codes or "none"]]

    def __repr__(self) -> str:
        return "\n\n".join(as_text(lines) for lines in self._display_tables())

    def _repr_html_(self) -> str:
        return "".join(map(as_html, self._display_tables()))

    def _display_tables(self) -> list[list[list[str]]]:
        if not (self.path / "summary.json").exists():
            return [[["run", str(self.path)], ["results", "none yet"]]]
        return [self._lines(), *([self.scoreboard.lines()] if self.scoreboard else [])]


def posterior(
    X: Any = None,
    y: Any = None,
    *,
    hidden: Sequence[int] | None = None,
    like: Any = None,
    task: Task | None = None,
    test: Any = None,
    path: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    engine: Engine = "simd",
    progress: bool = True,
) -> Run:
    """Samples the posterior and checks it. Repeating the call only opens the stored results.

    `X` is an array or a data frame, with its labels in `y`; or a built-in source's name; or a table's path.
    `like` is a PyTorch module whose widths, activation, biases and logits the network takes. It must be a plain MLP.
    `test` is a share of the rows to hold out, or a pair (X, y).
    `settings` are those of `--set`, and its key "config" is `--config`.
    `path` is by default a folder under `runs/` that is named after all of these.
    `engine="gpu"` samples on a GPU, and so does any more sampling that the returned run needs.
    """
    request = prepare(X, y, test, like, {"network.hidden": hidden, "data.task": task}, settings, path)
    with staged(request):
        flags = ["--sampler=smc", f"--engine={engine}", *request.flags]
        call("sample", str(request.folder), *flags, progress=progress, aliases=request.aliases)
    return Run(request.folder, progress, engine)


def study(
    X: Any = None,
    y: Any = None,
    *,
    hidden: Sequence[int] | None = None,
    like: Any = None,
    task: Task | None = None,
    test: Any = None,
    path: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    engine: Engine = "simd",
    progress: bool = True,
) -> Run:
    """Runs the whole study of whether SGD samples the posterior. It takes what `posterior` takes."""
    request = prepare(X, y, test, like, {"network.hidden": hidden, "data.task": task}, settings, path)
    with staged(request):
        flags = [f"--engine={engine}", *request.flags]
        call("study", str(request.folder), *flags, progress=progress, aliases=request.aliases)
    return Run(request.folder, progress, engine)


def open(path: StrPath, progress: bool = True) -> Run:
    """A run that the command or an earlier call has made."""
    run = Run(path, progress)
    call("status", str(run.path))
    return run

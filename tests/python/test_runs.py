import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from problem import SMALL, X, Y
from safetensors.numpy import save_file

import moonbayes
from moonbayes._command import call

pytestmark = pytest.mark.filterwarnings("ignore::moonbayes.MoonbayesWarning")


def exact(count):
    """Draws of the linear model's posterior at noise 0.4, with the bias last; and its log evidence."""
    design = np.column_stack([X, np.ones(len(X))])
    covariance = np.linalg.inv(design.T @ design / 0.16 + np.eye(3))
    marginal = design @ design.T + 0.16 * np.eye(len(X))
    evidence = -0.5 * (Y @ np.linalg.solve(marginal, Y) + np.linalg.slogdet(2 * np.pi * marginal)[1])
    return np.random.default_rng(1).multivariate_normal(covariance @ design.T @ Y / 0.16, covariance, count), evidence


def test_exact_draws_get_a_yes_in_every_form_and_narrow_ones_a_no():
    run = moonbayes.posterior(X, Y, hidden=[], settings={"likelihood.noise": 0.4, "smc.replicates": 8})
    draws, evidence = exact(1000)
    assert abs(run.summary["criteria"]["log_evidence"] - evidence) < 4 * run.summary["criteria"]["log_evidence_se"]
    assert run.draws()["0.weight"].shape == (8, 256, 1, 2)
    chains, outputs = draws.reshape(4, 250, 3), draws[:, :2] @ run.test_points.T + draws[:, 2:]
    board = run.judge(
        {"<flax>": {"params": {"Dense_0": {"kernel": chains[..., :2, None], "bias": chains[..., 2:]}}}},
        dicts=[{"weight": draw[None, :2], "bias": draw[2:]} for draw in draws],
        named=moonbayes.Weights({"w": chains[..., :2, None], "b": chains[..., 2:], "other": chains}, [("w", "b")]),
        outputs=moonbayes.Predictions(outputs),
        narrow=moonbayes.Predictions(0.5 * (outputs + outputs.mean(0))),
    )
    assert [board[name]["answer"] for name in ("<flax>", "dicts", "named", "outputs", "narrow")] == ["yes"] * 4 + ["no"]
    assert board["narrow"]["errs"] == ["too_narrow"] and board["named"]["rhat"] < 1.02 and list(board)[-1] == "prior"
    assert "too narrow" in repr(board) and "&lt;flax&gt;" in board._repr_html_() and "&lt;flax&gt;" in run._repr_html_()
    assert "narrow" not in moonbayes.open(run.path).judge(forget="narrow")
    assert np.allclose(run.predict([[1, 2]])["smc_mean_y"], (draws @ [1, 2, 1]).mean(), atol=0.03)


def test_a_data_frame_keeps_its_names_and_numpys_order_of_classes():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"width, cm": X[:, 0], "is deep": X[:, 1] > 0}, index=range(100, 160))
    labels = pandas.Series(np.where(X[:, 0] > 0, "Wide", "narrow"), name="kind")
    run = moonbayes.posterior(frame, labels, hidden=[3], test=(frame[:7], labels[:7]), settings=SMALL)
    assert run.test_points.shape == (7, 2) and (run.training_data[1][:, 0] == (labels == "narrow")).all()
    predicted = run.predict(frame[["is deep", "width, cm"]])
    assert (predicted["smc_class"] == labels).mean() > 0.9
    assert np.array_equal(predicted["smc_p_Wide"], run.predict(frame.to_numpy(float))["smc_p_Wide"])


def test_several_targets_and_a_whole_study():
    settings = SMALL | {"sgd.seeds": 20, "sgd.epochs": 20, "llc.sampler": "hmc", "llc.steps": 64, "llc.burn_in": 64}
    run = moonbayes.study(X, np.column_stack([Y, -Y]), hidden=[2], settings=settings, path="runs/two")
    assert run.training_data[1].shape == (60, 2) and run.draws("sgd")["2.weight"].shape == (1, 20, 2, 2)
    assert "does SGD follow the posterior?" in repr(run) and "sgd" in run.judge()


def test_errors_and_progress_are_pythons(capsys):
    with pytest.raises(ValueError, match="the nearest is `prior.sigma`"):
        moonbayes.posterior(X, Y, settings={"prior.sigm": 1})
    with pytest.raises(moonbayes.InputError, match="different numbers of rows"):
        moonbayes.posterior(X, Y[1:])
    with pytest.raises(moonbayes.InputError, match="the value of `y` is missing"):
        moonbayes.posterior(X, np.where(X[:, 0] > 1, np.nan, Y))
    with pytest.raises(moonbayes.InputError, match="holds no run"):
        moonbayes.open("nowhere")
    run = moonbayes.posterior(X, Y, hidden=[], settings=SMALL)
    assert "a regression on `y`" in capsys.readouterr().err
    with pytest.raises(moonbayes.InputError, match="`short`: .* 59 points"):
        run.judge(short=moonbayes.Predictions(np.zeros((5, 59))))
    with pytest.raises(moonbayes.InputError, match="Predictions"):
        run.judge(bare=np.zeros((5, 60)))


def test_a_run_prints_where_the_output_is_not_utf8(sample, monkeypatch):
    run = sample(X, Y)
    run.judge({"σ-net": moonbayes.Predictions(exact(20)[0][:, :2] @ X.T)})
    for encoding in ("cp1252", "ascii"):
        console = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", console)
            print(run)
        assert b"lambda(n)" in console.buffer.getvalue() and rb"\u03c3-net" in console.buffer.getvalue()
    assert "σ-net" in repr(run) and "λ(n)" in run._repr_html_()


@pytest.mark.parametrize("name", ["data.csv", "test.csv"])
def test_a_truncated_data_file_is_reported(sample, name):
    run = sample(X, Y, test=0.5)
    lines = (run.path / name).read_text().splitlines(keepends=True)
    (run.path / name).write_text("".join(lines[:10]))
    with pytest.raises(moonbayes.InputError, match=f"{name} is truncated"):
        _ = run.test_points


def test_points_that_look_standardized_need_their_units(sample):
    run = sample(100 + 10 * X, Y)
    right = run.predict(100 + 10 * X[:3])["smc_mean_y"]
    assert np.allclose(run.predict(run.test_points[:3])["smc_mean_y"], right)
    with pytest.raises(moonbayes.InputError, match='units="standardized"'):
        run.predict(run.test_points[:3] + 1e-4)
    assert np.allclose(run.predict(run.test_points[:3] + 1e-4, units="standardized")["smc_mean_y"], right, atol=1e-3)


def test_arviz_gets_the_replicates_as_chains_with_all_that_loo_needs():
    arviz = pytest.importorskip("arviz")
    runs = {name: moonbayes.posterior(x, 50 + 10 * Y, hidden=[]) for name, x in {"both": X, "one": X[:, :1]}.items()}
    data = {name: run.to_arviz() for name, run in runs.items()}
    assert data["both"].posterior["noise"].shape == (4, 256) and data["both"].log_likelihood["y"].shape == (4, 256, 60)
    assert np.allclose(data["both"].observed_data["y"], 50 + 10 * Y)
    # For a regular model the two estimates differ by a term of order 1/n.
    assert abs(arviz.loo(data["both"]).elpd + runs["both"].summary["criteria"]["waic"]) < 0.3
    assert list(arviz.compare(data).index) == ["both", "one"]


def test_splits_give_one_table_with_standard_errors_as_a_frame_latex_and_a_figure(sample, tmp_path):
    runs = [sample(X, Y, test=0.25, settings={"data.seed": seed}) for seed in range(3)]
    for run in runs:
        outputs = exact(50)[0][:, :2] @ run.test_points.T
        board = run.judge(wide=moonbayes.Predictions(outputs, noise=2.0), plain=moonbayes.Predictions(outputs))
    assert board.to_pandas().loc["wide", "noise"] == "own" and "RMSE" in board.to_latex() and "test RMSE" in repr(run)
    table = moonbayes.scoreboard(runs)
    losses = [run.scoreboard["wide"]["log_loss"] for run in runs]
    assert np.allclose(
        table.to_pandas().loc["wide", ["log_loss", "log_loss_se"]].tolist(),
        [np.mean(losses), np.std(losses, ddof=1) / 3**0.5],
    )
    assert "$\\pm$" in table.to_latex() and "±" in table._repr_html_() and len(table.differences) == 3
    table.figure().save(tmp_path / "board.svg")
    assert "wide" in (tmp_path / "board.svg").read_text()


def test_a_figure_is_drawn_when_it_is_asked_for():
    run = moonbayes.posterior(X, Y, hidden=[], settings=SMALL)
    assert run.figure("free_energy")._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(moonbayes.InputError, match="there are .*predictions"):
        run.figure("fig9")


def test_arviz_gets_the_noise_in_the_labels_units_and_chains_as_chains(sample, monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", SimpleNamespace(__version__="1.0", from_dict=lambda groups: groups))
    run = sample(X, 40 * Y + 200)
    assert abs(np.median(run.to_arviz()["posterior"]["noise"]) - 16) < 4 * 16 / np.sqrt(2 * 60)
    assert np.median(run.draws()["noise"]) < 1
    fixed = sample(X, 40 * Y + 200, settings={"likelihood.noise": 0.4, "data.standardize": True})
    assert np.isclose(fixed.to_arviz()["constant_data"]["noise"], 0.4 * 40 * Y.std())

    draws = exact(30)[0].astype(np.float32)
    for name, chain in [("long", draws[:20]), ("short", draws[20:])]:
        save_file({"weight": chain[:, None, :2].copy(), "bias": chain[:, 2:].copy()}, f"{name}.safetensors")
    call(
        "import", "chains", "long.safetensors", "short.safetensors", "--chains", f"--data={sample(X, Y).path}/data.csv"
    )
    biases = moonbayes.open("chains").to_arviz("sgd")["posterior"]["0.bias"][..., 0]
    assert np.array_equal(biases, [draws[:20, 2], [*draws[20:, 2], *[np.nan] * 10]], equal_nan=True)

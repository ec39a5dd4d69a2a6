"""Arrays and data frames are read as their owner means them, or refused."""

import numpy as np
import pandas as pd
import pytest
from problem import X, Y

import moonbayes

pytestmark = pytest.mark.filterwarnings("ignore::moonbayes.MoonbayesWarning")
FRAME = pd.DataFrame(X)
NAMES = [f"patient {row}" for row in range(60)]
LEVELS = np.digitize(X[:, 0], [-0.5, 0.5])


def refused(cause):
    return pytest.raises(moonbayes.InputError, match=cause)


def means(run, points):
    return run.predict(points)["smc_mean_y"]


def labels_of_test(run):
    return np.loadtxt(run.path / "test.csv", delimiter=",", skiprows=1)[:, run.test_points.shape[1] :]


@pytest.fixture(scope="module")
def run(sample):
    return sample(X, Y)


@pytest.mark.parametrize("keys", [[0, 1], [1, 0], [7, 3], ["a", 0], [0.5, -1], ["1", "0"], [("a", 1), ("a", 2)]])
def test_columns_go_by_name_whatever_the_names_type(sample, keys):
    frame = FRAME.set_axis(keys, axis=1)
    swapped = frame.iloc[:, ::-1]
    run = sample(frame, Y, test=(swapped[:5], Y[:5]))
    assert np.allclose(run.test_points, X[:5])
    assert np.array_equal(means(run, swapped), means(run, X))


def test_arrays_and_default_frames_stand_for_each_other(run, sample):
    assert np.array_equal(means(run, FRAME[[1, 0]]), means(run, X))
    named = sample(FRAME.set_axis(["a", "b"], axis=1), Y, test=(X[:5], pd.Series(Y[:5], name="other")))
    assert np.allclose(named.test_points, X[:5]) and np.array_equal(means(named, FRAME), means(run, X))


def test_a_frame_with_other_names_is_refused(run):
    other = FRAME.set_axis(["beds", "area"], axis=1)
    with refused(r"(?s)^X: .*to_numpy"):
        run.predict(other)
    with refused("the test set's X has the columns 'beds', 'area', and X has 0, 1"):
        moonbayes.posterior(X, Y, test=(other, Y))


def test_columns_that_the_run_does_not_use_may_contain_anything(sample):
    frame = pd.DataFrame({"note": [None, "late"] * 30, "a": X[:, 0], "b": X[:, 1]})
    run = sample(frame, Y, settings={"data.drop": "note"})
    assert np.array_equal(means(run, frame), means(run, X))
    with refused(r'Leave out names with settings={"data.drop": "note"}'):
        moonbayes.posterior(frame.assign(note=NAMES), Y)


def test_text_and_categorical_columns_are_one_hot_encoded(sample):
    island = np.array(["Dream", "Biscoe", "Torgersen"])[LEVELS]
    frame = pd.DataFrame({"island": island, "b": X[:, 1], "year": pd.Categorical([2009, 2007] * 30)})
    by_hand = pd.get_dummies(frame, prefix_sep="=", dtype=float)
    run = sample(frame, Y, test=(frame[:5].iloc[:, ::-1], Y[:5]))
    names = ["island=Biscoe", "island=Dream", "island=Torgersen", "b", "year=2007", "year=2009"]
    assert run.feature_names == run.training_data.feature_names == names
    assert np.allclose(run.training_data.to_pandas()[names], by_hand[names])
    assert np.allclose(run.test_points, by_hand[names][:5])
    for points in (frame.to_numpy(), by_hand, by_hand[names].to_numpy()):
        assert np.array_equal(means(run, points), means(run, frame))
    with refused("`Anvers` is not among the categories of `island`"):
        run.predict(frame.assign(island="Anvers"))


def test_incomplete_rows_are_left_out_on_request(sample):
    frame = pd.DataFrame({"sex": ["f", "m", None] * 20, "b": np.where(np.arange(60) == 0, np.nan, X[:, 1])})
    labels = pd.Series(np.where(X[:, 0] > 0, "wide", "narrow"), dtype="string").mask(np.arange(60) == 1)
    with refused('"data.missing": "drop"'):
        moonbayes.posterior(frame, labels)
    run = sample(frame, labels, settings={"data.missing": "drop"})
    assert np.allclose(run.training_data[0][:, 2], X[3:, 1][np.arange(57) % 3 < 2])


@pytest.mark.parametrize("keys", [["x", "y"], ["label", "target"], ["3", "03"]])
def test_no_feature_is_taken_for_the_label(sample, keys):
    frame = FRAME.set_axis(keys, axis=1)
    run = sample(frame, Y, test=(frame[:5], Y[:5]))
    assert np.allclose(np.hstack(run.training_data), np.column_stack([X, Y]))
    assert np.allclose(run.test_points, X[:5]) and np.allclose(labels_of_test(run)[:, 0], Y[:5])
    assert np.array_equal(means(run, frame), means(run, X))


def test_a_test_sets_targets_go_by_name(sample):
    targets = pd.DataFrame({3: Y, 2: -Y})
    run = sample(X, targets, test=(X[:5], targets[[2, 3]][:5]))
    assert np.allclose(labels_of_test(run), targets[:5]) and "smc_mean_y1" in run.predict(X)


@pytest.mark.parametrize("columns", [1, 3])
def test_an_array_must_have_the_runs_columns(run, columns):
    points = np.ones((4, columns))
    with refused(f"X has {columns} columns, and the run has 2 features"):
        run.predict(points)
    with refused(f"the test set's X has {columns} columns"):
        moonbayes.posterior(X, Y, test=(points, Y[:4]))


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        *(([[1, 2], [gap, gap]], "row 1 from 0: .* is missing") for gap in (None, np.nan, pd.NA, pd.NaT, "")),
        (pd.DataFrame([[None, None], [1, 2]], dtype="Int64"), "row 0 from 0: .* is missing"),
        ([["a", "b"], [1, 2]], "must be numbers"),
        ([[1, 2], [np.inf, 2]], "not a finite number"),
        (np.ones((2, 2), dtype="datetime64[ns]"), "convert it to real numbers"),
        (np.ones((2, 2), dtype=complex), "convert it to real numbers"),
        ([[1, 2], [3]], "ragged"),
        (np.ma.masked_equal([[1, 2], [3, -999]], -999), "masked"),
        (list(np.ma.masked_equal([[1, 2], [3, -999]], -999)), "masked"),
    ],
)
def test_points_that_are_not_all_numbers_are_refused_everywhere(run, points, cause):
    with refused(cause):
        run.predict(points)
    with refused(cause):
        moonbayes.posterior(points, [0, 1])
    with refused(cause):
        moonbayes.posterior(X, Y, test=(points, [0, 1]))


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["a", np.nan, "b"], "is missing"),
        (pd.Series(["a", None, "b"], dtype="string"), "is missing"),
        (pd.Categorical([1, None, 2]), "is missing"),
        (np.ma.masked_equal([1, -1, 0], -1), "masked"),
        (pd.Series([[1], [1, 2], [3]]), "is a sequence"),
        ([[1, 1], [0, 1], [1, 0]], "sets of classes"),
        ([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]], "probabilities of classes"),
    ],
)
def test_labels_that_name_no_class_or_number_are_refused(labels, cause):
    with refused(cause):
        moonbayes.posterior(X[:3], labels)


def test_a_mask_that_hides_nothing_is_harmless(run):
    assert np.array_equal(means(run, np.ma.masked_invalid(X)), means(run, X))


def test_rows_are_paired_by_index(sample):
    frame, targets = FRAME.set_axis(NAMES), pd.DataFrame({"up": Y, "down": -Y}, index=NAMES)
    run = sample(frame, targets.sample(frac=1, random_state=0), test=(frame[:5], targets[:5][::-1]))
    assert np.allclose(run.training_data[1], targets) and np.allclose(labels_of_test(run), targets[:5])


@pytest.mark.parametrize(
    ("frame", "labels"),
    [
        (FRAME.sample(frac=1, random_state=0), pd.Series(Y)),
        (FRAME, pd.DataFrame({"y": Y})[::-1]),
        (FRAME[1:], pd.Series(Y)[:-1]),
        (FRAME[10:20], pd.Series(Y)[20:30]),
        (FRAME.set_axis([5, 6] * 30), pd.Series(Y, index=[6, 5] * 30)),
    ],
    ids=["shuffled", "reversed", "shifted", "other rows", "repeated"],
)
def test_indexes_that_leave_the_pairing_open_are_refused(frame, labels):
    with refused("different indexes"):
        moonbayes.posterior(frame, labels)
    with refused("the test set's y have different indexes"):
        moonbayes.posterior(X, Y, test=(frame, labels))


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(pd.Categorical.from_codes(LEVELS, ["low", "medium", "high"], ordered=True)),
        pd.Categorical.from_codes(2 * LEVELS, ["z", "unused", "b", "spare", "a"]),
        pd.DataFrame({"dose": pd.Categorical.from_codes(LEVELS, [2.5, 10, 0.5])}),
        pd.cut(X[:, 0], [-9, -0.5, 0.5, 9]),
        np.eye(3)[LEVELS],
    ],
    ids=["ordered", "unused", "numeric", "intervals", "one-hot"],
)
def test_categories_and_one_hot_columns_are_classes_in_their_own_order(sample, labels):
    run = sample(X, labels, test=(X[:9], labels[:9]))
    assert np.array_equal(run.training_data[1][:, 0], LEVELS)
    assert np.array_equal(labels_of_test(run)[:, 0], LEVELS[:9])


def test_one_hot_columns_name_their_classes_unless_they_are_called_targets(sample):
    dummies = pd.get_dummies(np.where(X[:, 0] > 0, "+", "-"))
    assert list(sample(X, dummies).predict([[3, 0], [-3, 0]])["smc_class"]) == ["+", "-"]
    assert sample(X, dummies, task="regression").training_data[1].shape == (60, 2)


def test_polars_frames_go_by_name_and_enums_by_their_order(sample):
    polars = pytest.importorskip("polars")
    frame, levels = polars.DataFrame({"a": X[:, 0], "b": X[:, 1]}), ["low", "medium", "high"]
    labels = polars.Series(np.array(levels)[LEVELS], dtype=polars.Enum(levels))
    run = sample(frame, labels, test=(frame["b", "a"][:5], labels[:5]))
    assert np.array_equal(run.training_data[1][:, 0], LEVELS) and np.allclose(run.test_points, X[:5])
    assert np.array_equal(run.predict(frame["b", "a"])["smc_p_low"], run.predict(X)["smc_p_low"])
    with refused("is missing"):
        run.predict(polars.DataFrame({"a": [1.0, None], "b": [1.0, None]}))


@pytest.mark.parametrize(
    "classes",
    [
        np.array([0, 1], dtype=np.int8),
        np.array([False, True]),
        np.array([-0.5, 1.0], dtype=np.float32),
        np.array(["10", "9"]),
        np.array([b"no", b"yes"]),
        np.array(["NA", 7], dtype=object),
    ],
    ids=str,
)
def test_classes_come_back_in_the_type_of_y(sample, classes):
    y = classes[(Y > 0).astype(int)]
    found = moonbayes.open(sample(X, y).path).predict(X)["smc_class"]
    assert found.dtype == y.dtype and (found == y).mean() > 0.8


def test_classes_of_a_categorical_of_one_hot_rows_and_of_a_file_are_numbers_too(sample):
    FRAME.assign(label=LEVELS).set_axis(["a", "b", "label"], axis=1).to_csv("levels.csv", index=False)
    for data in [(X, pd.Series(LEVELS, dtype="category")), (X, np.eye(3)[LEVELS]), ("levels.csv",)]:
        found = sample(*data).predict(X)["smc_class"]
        assert found.dtype.kind == "i" and (found == LEVELS).mean() > 0.8


def test_every_row_and_every_category_of_a_frame_is_kept(sample):
    region = pd.Categorical(np.array(["EU", "NA", "?"])[LEVELS])
    frame = pd.DataFrame({"line": pd.Categorical(["#1", "#2"] * 30), "region": region, "code": LEVELS % 2 + 0.0})
    run = sample(frame, Y, settings={"data.categorical": "line,region,code"})
    names = ["line=#1", "line=#2", "region=?", "region=EU", "region=NA", "code=0", "code=1"]
    assert run.summary["n"] == 60 and run.feature_names == names
    assert np.array_equal(means(run, frame), means(run, frame.astype({"code": int})))
    frame.loc[0, "region"] = None
    assert sample(frame, Y, settings={"data.missing": "drop"}).summary["n"] == 59
    with refused('settings={"data.na_is_category": "line,region"}'):
        sample(frame[1:].astype({"region": str}), Y[1:])

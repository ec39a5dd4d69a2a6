//! The folders in tests/frozen were written by releases: never write them again.
//! A change that is meant goes into `is_corrected` or `REVISED`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Lab, Number, advice, assert_has, files_under, in_tests, row, warns};

const FIRST: &str = "d4774de";
const TRAINED: &str = "044fd94-trained";
const IMPORTED: &str = "044fd94-imported";
/// A table far from unit scale with 520 test rows, `smc.draws = 3`, and judged networks and predictions.
const REGRESSION: &str = "b93c88e-regression";
/// A table with a row counter and labels in two spellings, and imported networks whose two logits were merged.
const CLASSES: &str = "b93c88e-classes";
/// The rule `density`, with the matched tempered posterior.
const LATEST: &str = "12f36e5";
/// A posterior alone, which took three rounds to meet a stated tolerance.
const ROUNDS: &str = "12f36e5-rounds";

/// Places in a release's summary.json whose value has since been corrected. They must still be there.
fn is_corrected(path: &str) -> bool {
    // The run's own choice of clusters, and the posterior's rung, had other intervals than Table 2 gives them.
    let is_repeated = path.contains(".audit.choices.numbers[1].")
        || path.contains(".tempered_posterior.rungs[") && path.ends_with(".kl_interval");
    if is_repeated && path.ends_with("_interval") {
        return true;
    }
    // These errors had the gap between the passes in them.
    if path.starts_with(LATEST) && (path.ends_with(".log_evidence_se") || path.ends_with(".log_z_se")) {
        return true;
    }
    // Its two chains have not mixed, and were counted for more than a draw each.
    if path.starts_with(REGRESSION)
        && ["effective_draws", "ess", "tv_interval", "matched_nbeta_interval"]
            .iter()
            .any(|key| path.ends_with(&format!(".scoreboard[1].{key}")))
    {
        return true;
    }
    // Each of these had a definition of its own, and now has the one that is used everywhere else.
    let is_floor = path.ends_with(".floor") && (path.contains(".two_sample[") || path.contains(".answers."));
    let is_agreement = path.contains(".reference.checks[") && path.ends_with(".se");
    let is_floors_row = path.starts_with(REGRESSION)
        && [".scoreboard[0].tv_interval", ".scoreboard[0].log_loss"].iter().any(|key| path.contains(key));
    if is_floor || is_agreement || is_floors_row || path.ends_with(".smc.mean_loss_se") {
        return true;
    }
    // The verdicts had other grounds, and the masses at the matched nβ lacked its error.
    let is_of_the_match = (10..15).any(|row| path.contains(&format!(".divergences[{row}].")))
        && path.ends_with("_interval")
        || path.ends_with(".mass_intervals.smc_tempered");
    if path.ends_with(".audit.verdict") || path.starts_with(LATEST) && is_of_the_match {
        return true;
    }
    let Some(path) = path.strip_prefix(FIRST) else { return false };
    // The intervals of `density` and of the control were too narrow, and one of JS could end just short of its estimate.
    let widened = [1, 2, 6, 7, 11, 12].iter().any(|row| path.starts_with(&format!(".divergences[{row}]")))
        || path.starts_with(".audit.choices") && !path.contains("untempered");
    widened && path.ends_with("_interval")
        || [".mass_intervals.reweighted", ".mass_intervals.tempered.density"].contains(&path)
        || [".divergences[8].js_interval", ".divergences[9].js_interval"].contains(&path)
}

fn is_between_masses(path: &str) -> bool {
    [".divergences[", ".audit.choices.", ".tempered_posterior.rungs["].iter().any(|table| path.contains(table))
        && !path.contains("mass_intervals")
}

/// Stages whose numerics have since been revised, each with the chunks that it now writes for that folder.
const REVISED: [(&str, &[&str]); 1] =
    [("smc", &["12ef37da058f1d43/0-73cfe44b342c8ac2.safetensors", "12ef37da058f1d43/1-094c6d6b69f00954.safetensors"])];

/// Every key of `old` is in `new`, with the same value.
fn assert_kept(old: &Value, new: &Value, path: &str) {
    match old {
        _ if is_corrected(path) => assert!(!new.is_null() || old.is_null(), "{path}"),
        // Where there is no ξ to fit, as for imported networks, 1 was given as the fit.
        _ if new.is_null()
            && [".xi.best", ".xi.interval[0]", ".xi.interval[1]", ".span"].iter().any(|end| path.ends_with(end)) =>
        {
            assert_eq!(*old, 1.0, "{path}")
        }
        // Warnings may be added, and those about guesses that are no longer made have gone.
        Value::Array(warnings) if path.ends_with(".warnings") => {
            let is_gone =
                |old: &Value| ["row_counter", "merged_labels", "other_model"].iter().any(|code| old["code"] == *code);
            let is_kept =
                |old: &Value| is_gone(old) || new.as_array().unwrap().iter().any(|new| new["code"] == old["code"]);
            assert!(warnings.iter().all(is_kept), "{new}");
        }
        Value::Object(keys) => {
            for (key, old) in keys.iter().filter(|(key, _)| *key != "scaled_balance") {
                let key = if key == "r_hat" { "rhat" } else { key };
                assert_kept(old, &new[key], &format!("{path}.{key}"));
            }
        }
        // The posterior has gained a row of its own.
        Value::Array(_) if path.ends_with(".scoreboard") && new[0]["name"] == "posterior" => {
            assert_kept(old, &new.as_array().unwrap()[1..].into(), path)
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(i, old)| assert_kept(old, &new[i], &format!("{path}[{i}]")))
        }
        // Sentences may be reworded.
        Value::String(text) if text.ends_with('.') || path.ends_with(".reason") || path.ends_with(".finding") => {
            assert!(new.is_string(), "{path}")
        }
        // The interval of a distance between masses missed a true zero too often.
        Value::Number(_) if path.ends_with("_interval[0]") && *new == 0.0 && is_between_masses(path) => (),
        // Student's t was once approximated, to eight digits.
        Value::Number(number) if number.is_f64() && new.is_f64() => {
            let (old, new) = (number.as_f64().unwrap(), new.as_f64().unwrap());
            assert!((old - new).abs() <= 1e-7 * old.abs().max(1.0), "{path}: {old} became {new}");
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

/// A lab with the frozen folder as `run`, and that folder's files.
fn thawed(name: &str) -> (Lab, BTreeMap<String, Vec<u8>>) {
    thawed_in(Lab::new(), name)
}

fn thawed_in(lab: Lab, name: &str) -> (Lab, BTreeMap<String, Vec<u8>>) {
    let frozen = files_under(&in_tests("frozen").join(name));
    frozen.iter().for_each(|(name, bytes)| lab.write(&format!("run/{name}"), bytes));
    (lab, frozen)
}

#[test]
fn the_folders_of_every_release_open_whole() {
    for name in [FIRST, TRAINED, IMPORTED, REGRESSION, CLASSES, LATEST] {
        let (lab, frozen) = thawed_in(Lab::with_full_numbers(), name);
        // Its own release found this one's posterior unsound, so a study would sample it again.
        let is_unsound = name == CLASSES;
        lab.run(if is_unsound { "report run" } else { "study run" });
        let files = lab.files("run");
        let is_made_again = |file: &str| {
            ["config.toml", "summary.json", "store/derived.json"].contains(&file) || file.contains("cache")
        };
        assert!(frozen.iter().all(|(file, bytes)| is_made_again(file) || files[file] == *bytes), "{name}");
        // The first release had no twins.
        let is_new_work = |file: &&String| file.ends_with(".safetensors") && !frozen.contains_key(*file);
        assert!(files.keys().filter(is_new_work).all(|file| name == FIRST && file.contains("twins")), "{name}");
        let [old, new]: [Value; 2] =
            [&frozen, &files].map(|files| serde_json::from_slice(&files["summary.json"]).unwrap());
        if is_unsound {
            ["sgd", "llc", "sgld", "clusters"].iter().for_each(|key| assert_kept(&old[key], &new[key], name));
            assert!(old["reference"]["sound"] == false && new["criteria"]["log_evidence"].is_null());
            assert_eq!(lab.json("export run draws.safetensors --what smc --unchecked")["networks"], 32);
        } else {
            assert_kept(&old, &new, name);
            let is_bracketed = name == LATEST;
            assert_eq!(
                (warns(&new, "evidence_unbracketed"), &new["criteria"]["log_evidence_bracketed"]),
                (!is_bracketed, &is_bracketed.into())
            );
            assert_eq!(new["audit"]["verdict"]["rule"], old["audit"]["verdict"]["rule"]);
        }
    }
}

#[test]
fn an_old_folder_keeps_its_scale_and_the_order_of_its_test_rows() {
    let (lab, frozen) = thawed(REGRESSION);
    let line = |age: &f64| (0.8 + 0.06 * age) as f32;
    let predictions: Vec<f32> = lab.numbers("run/test.csv", "age").iter().map(line).collect();
    let predictions = candle_core::Tensor::from_vec(predictions, (1, 520, 1), &candle_core::Device::Cpu).unwrap();
    predictions.save_safetensors("predictions", lab.path("line.safetensors")).unwrap();
    let summary = lab.json("judge run line=line.safetensors");
    assert!(row(&summary, "line")["log_loss"].number() < -1.4);
    assert!(lab.files("run")["test.csv"] == frozen["test.csv"]);
}

#[test]
fn an_old_folder_keeps_the_noise_of_a_linear_fit_until_it_is_asked_to_learn_one() {
    let (lab, _) = thawed(REGRESSION);
    let said = lab.run("compare run");
    assert!(said.computed().is_empty());
    let learned = lab.json(&advice(&said.err, "[noise_guessed]"));
    assert!(learned["criteria"]["log_evidence_bracketed"] == true && !warns(&learned, "noise_guessed"));
    assert!(learned["criteria"]["noise_interval"][0].number() < learned["criteria"]["noise"].number());
}

#[test]
fn a_method_in_its_earlier_kind_of_file_is_replaced_or_forgotten_like_any_other() {
    let (lab, _) = thawed(REGRESSION);
    lab.run("export run new.safetensors --what smc");
    assert_eq!(row(&lab.json("judge run nets=new.safetensors"), "nets")["kind"], "weights");
    assert_eq!(["methods", "judged"].map(|kind| lab.files(&format!("run/store/{kind}")).len()), [1, 1]);
    lab.run("judge run --forget lines");
    assert!(!lab.column("run/tables/scoreboard.csv", "name").contains(&"lines".to_owned()));
}

#[test]
fn an_old_folder_keeps_its_reading_of_a_table_and_says_what_is_doubtful() {
    let (lab, frozen) = thawed(CLASSES);
    let table = String::from_utf8_lossy(&frozen["data.csv"]).replace(",0\n", ",Cat\n").replace(",1\n", ",Dog\n");
    lab.write("kinds.csv", table.replace("label", "kind"));
    lab.run("study run");
    for line in ["study run", "study run --data kinds.csv"] {
        let said = lab.run(line);
        assert!(said.computed().is_empty());
        assert_has(&said.err, "2 features (id, a); the label is column `kind`; classes from 0: `Cat` (8), `Dog` (8)");
        assert_has(&said.err, "took `id` for a feature");
        assert_has(&lab.read("run/summary.json"), "merged these networks' two logits");
        assert_has(&said.err, "[earlier_reading]");
        assert_eq!(lab.read("run/summary.json").matches("earlier_reading").count(), 2);
    }
}

#[test]
fn one_more_imported_network_costs_one_more_llc() {
    let (lab, _) = thawed(IMPORTED);
    lab.run("train other --config run/config.toml --seeds 26 --lr 0.3 --epochs 20");
    lab.run("import new run --config run/config.toml");
    lab.run("llc new");
    for (run, seeds) in [("run", "24..25"), ("new", "24..25"), ("new", "25..26")] {
        let (before, one) = (lab.files(&format!("{run}/store/llc")), format!("one-{run}-{seeds}"));
        lab.run(&format!("merge {one} other"));
        lab.run(&format!("trim {one} --seeds {seeds}"));
        lab.run(&format!("import {run} {one}"));
        assert!(lab.states(run).starts_with("done partial"));
        lab.run(&format!("llc {run}"));
        let added = lab.files(&format!("{run}/store/llc")).into_keys().filter(|file| !before.contains_key(file));
        assert_eq!(added.filter(|file| file.contains(&format!("/{}-", &seeds[..2]))).count(), 1);
    }
    // A number that is given to another network does not keep its LLC.
    let chunk = lab.files("new/store/sgd").into_keys().find(|file| file.contains("/25-")).unwrap();
    std::fs::remove_file(lab.path("new/store/sgd").join(chunk)).unwrap();
    lab.run("trim other --seeds 1");
    lab.run("import new other");
    assert_eq!(lab.column("new/solutions.csv", "llc").iter().filter(|llc| llc.is_empty()).count(), 1);
}

#[test]
fn twins_have_the_bits_that_they_had() {
    let (lab, frozen) = thawed(TRAINED);
    lab.write("fresh/config.toml", &frozen["config.toml"]);
    let [old, new] = ["run", "fresh"].map(|run| lab.json(&format!("study {run}"))["twins"].take());
    assert!(old == new && old["noiseless"]["seeds"] == 24);
}

#[test]
fn its_seeds_carry_on_to_the_same_bits() {
    let (lab, frozen) = thawed(FIRST);
    lab.write("fresh/config.toml", &frozen["config.toml"]);
    ["run", "fresh"].iter().for_each(|run| drop(lab.run(&format!("train {run} --epochs 90 --seeds 25"))));
    assert!(lab.weights("run") == lab.weights("fresh"));
}

/// If this fails, that stage's stored results can no longer be added to: raise its revision, and list it above.
#[test]
fn each_stages_numerics_are_those_that_wrote_that_folder_or_a_known_revision() {
    let (lab, frozen) = (Lab::with_full_numbers(), files_under(&in_tests("frozen").join(FIRST)));
    lab.write("run/config.toml", &frozen["config.toml"]);
    lab.run("study run");
    for stage in ["sgd", "llc", "sgld", "smc"] {
        let prefix = format!("store/{stage}/");
        let old = || frozen.keys().filter_map(|name| name.strip_prefix(&prefix)).collect();
        let expected: Vec<&str> =
            REVISED.iter().find(|revised| revised.0 == stage).map_or_else(old, |revised| revised.1.to_vec());
        assert_eq!(lab.files(&format!("run/{prefix}")).keys().collect::<Vec<_>>(), expected, "{stage}");
    }
}

#[test]
fn replicates_of_an_earlier_revision_are_never_mixed_with_new_ones() {
    let (lab, frozen) = thawed(FIRST);
    lab.write("fresh/config.toml", &frozen["config.toml"]);
    let [said, fresh] = ["run", "fresh"].map(|run| lab.run(&format!("study {run} --set smc.replicates=3")));
    assert!(said.err.contains("earlier revision") && !fresh.err.contains("earlier revision"), "{}", said.err);
    assert_eq!(lab.read("run/summary.json"), lab.read("fresh/summary.json"));
    let files = lab.files("run");
    assert!(frozen.iter().all(|(name, bytes)| !name.starts_with("store/smc") || files[name] == *bytes));
}

#[test]
fn an_earlier_releases_last_round_gives_the_draws_and_later_work_keeps_them() {
    let (lab, frozen) = thawed(ROUNDS);
    let old: Value = serde_json::from_slice(&frozen["summary.json"]).unwrap();
    assert!(lab.run("sample run --sampler smc").computed().is_empty());
    assert_kept(&old, &lab.summary("run"), ROUNDS);
    assert!(old["smc"]["effort"].number() > 0.02 && lab.read("run/config.toml").contains("tolerance = 0.3"));

    let more = lab.json("sample run --sampler smc --set smc.tolerance=0.1 --set smc.coldest=40")["smc"].take();
    assert!(more["log_evidence_interval"][1].number() - more["log_evidence"].number() <= 0.1);
    assert_kept(&old["smc"]["mean_loss"], &more["mean_loss"], ROUNDS);
}

#[test]
fn an_earlier_releases_default_tolerance_counts_as_unstated() {
    let (lab, _) = thawed(LATEST);
    lab.write("run/config.toml", lab.read("run/config.toml").replace("tolerance = 100.0", "tolerance = 1.0"));
    lab.run("compare run");
    assert!(!lab.read("run/config.toml").contains("tolerance"));
    lab.run("compare run --set smc.tolerance=1");
    lab.run("compare run");
    assert_has(&lab.read("run/config.toml"), "tolerance = 1.0");
}

#[test]
fn a_table_of_the_first_release_is_found_in_data_csv_and_its_old_files_are_known() {
    let lab = Lab::new();
    lab.run("study run --config small.toml --data tiny.csv --set data.standardize=true");
    lab.run("lemma run --members 1 --length 20");
    let before = lab.read("run/solutions.csv");
    for added in ["contents.json", "data.msgpack", "derived.json"] {
        std::fs::remove_file(lab.path("run/store").join(added)).unwrap();
    }
    lab.write("tiny.csv", "edited");
    assert!(lab.run("study run").computed().is_empty() && lab.path("run/lemma.json").exists());
    assert_eq!(lab.read("run/solutions.csv"), before);
    lab.run("train run --seeds 41");
    assert!(!lab.path("run/lemma.json").exists() && !lab.path("run/tables/table2.tex").exists());

    std::fs::remove_file(lab.path("run/store/data.msgpack")).unwrap();
    lab.write("run/data.csv", lab.read("run/data.csv").lines().take(12).collect::<Vec<_>>().join("\n"));
    lab.refuses(2, "study run", "nor the run's data.csv has the data");
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let lab = Lab::new();
    lab.run("train run --config small.toml");
    lab.write("run/config.toml", lab.read("run/config.toml").replace("format = 1", "format = 2"));
    for line in ["study run", "status run", "merge other run", "export run out.safetensors"] {
        lab.refuses(2, line, "install a newer moonbayes");
    }
}

use std::path::Path;

use serde_json::Value;

use super::stages::{self, Stage};
use super::{Study, Work, compare, history, open};
use crate::settings::Change;
use crate::store::origin::fingerprint;

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy(&from, &to);
        } else {
            std::fs::copy(from, to).unwrap();
        }
    }
}

fn thawed() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/044fd94-trained"), folder.path());
    folder
}

/// To six decimals, which no processor's rounding reaches.
fn rounded(value: &Value) -> String {
    match value {
        Value::Number(number) => format!("{:.6} ", number.as_f64().unwrap().clamp(-1e6, 1e6) + 1e-9),
        Value::Array(items) => items.iter().map(rounded).collect(),
        Value::Object(keys) => keys.iter().map(|(key, value)| format!("{key} {}", rounded(value))).collect(),
        other => other.to_string(),
    }
}

#[test]
fn the_questions_revision_is_the_hash_of_what_they_find() {
    let folder = thawed();
    let study = open::open(folder.path(), &[], Work::default()).unwrap();
    let found = compare::findings(&study, &stages::read(&study).unwrap()).unwrap();
    let hash = fingerprint(rounded(&serde_json::json!(found)).as_bytes());
    assert_eq!(
        crate::questions::REVISION.1,
        hash,
        "the findings have changed; if that is meant, put the new hash into questions::REVISION"
    );
}

#[test]
fn a_later_revision_of_training_reads_the_seeds_that_are_there_and_never_mixes_with_them() {
    let folder = thawed();
    let opened = |changes: &[&str]| -> Study {
        let changes: Vec<_> = changes.iter().map(|change| Change::parse(change).unwrap()).collect();
        let mut study = open::open(folder.path(), &changes, Work::default()).unwrap();
        study.run.revision = 2;
        study
    };
    let trained = |changes: &[&str]| {
        let held = stages::compute(&opened(changes), &[Stage::Train]).unwrap();
        let done = [Stage::Llc, Stage::Twins].map(|stage| held.status(stage).is_done());
        (held.status(Stage::Train).signature.unwrap().revision, held.solutions.len(), done)
    };
    assert_eq!(trained(&[]), (1, 24, [true; 2]));
    assert!(history::history(&opened(&[]), 2, 1).is_err_and(|error| error.to_string().contains("earlier revision")));
    assert_eq!(trained(&["sgd.seeds=30"]), (2, 30, [false; 2]));
    assert_eq!(trained(&["sgd.epochs=70"]), (2, 30, [false; 2]));
    // The settings are still guarded.
    assert!(open::open(folder.path(), &[Change::new("sgd.lr", "0.2")], Work::default()).is_err());
    assert_eq!(crate::store::solutions::family(&opened(&[]).run).unwrap().len(), 3);
}

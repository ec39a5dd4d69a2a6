use std::path::Path;

use super::history;
use crate::pipeline::Context;
use crate::pipeline::OpenRun;
use crate::pipeline::open;
use crate::pipeline::stages::{self, Stage};
use crate::settings::Change;

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        let from = entry.path();
        let to = to.join(entry.file_name());
        if from.is_dir() {
            copy(&from, &to);
        } else {
            std::fs::copy(from, to).unwrap();
        }
    }
}

fn copy_of_frozen_run() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/044fd94-trained"), folder.path());
    folder
}

#[test]
fn a_later_revision_of_training_reads_the_seeds_that_are_there_and_never_mixes_with_them() {
    let folder = copy_of_frozen_run();
    let opened = |changes: &[&str]| -> OpenRun {
        let changes: Vec<_> = changes.iter().map(|change| Change::parse(change).unwrap()).collect();
        let mut open_run = open::open(folder.path(), &changes, Context::default()).unwrap();
        open_run.run.revision = 2;
        open_run
    };
    let trained = |changes: &[&str]| {
        let results = stages::compute(&opened(changes), &[Stage::Train]).unwrap();
        let done = [Stage::Llc, Stage::Twins].map(|stage| results.status(stage).is_done());
        (results.status(Stage::Train).signature.unwrap().revision, results.solutions.len(), done)
    };
    assert_eq!(trained(&[]), (1, 24, [true; 2]));
    assert!(history::history(&opened(&[]), 2, 1).is_err_and(|error| error.to_string().contains("earlier revision")));
    assert_eq!(trained(&["sgd.seeds=30"]), (2, 30, [false; 2]));
    assert_eq!(trained(&["sgd.epochs=70"]), (2, 30, [false; 2]));
    // The settings are still guarded.
    assert!(open::open(folder.path(), &[Change::new("sgd.lr", "0.2")], Context::default()).is_err());
    assert_eq!(crate::store::solutions::dirs_with_same_training(&opened(&[]).run).unwrap().len(), 3);
}

use crate::support::{Lab, assert_has};

/// Asks for more, and is killed once that is on disk.
fn slip(lab: &Lab, flags: &str) {
    let (before, mut child) =
        (lab.read("run/config.toml"), lab.command(&format!("train run {flags}")).spawn().unwrap());
    while lab.read("run/config.toml") == before {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_run_that_was_asked_for_too_much_reports_again_with_nothing_computed() {
    let lab = Lab::new();
    lab.small_study("whole");
    lab.small_study("run");
    for (flags, back) in
        [("--epochs 2000000", "--epochs 100"), ("--seeds 200000", "--seeds 40"), ("--epochs 2000000", "")]
    {
        slip(&lab, flags);
        lab.refuses(2, "compare run", "`train` has not finished");
        assert!(lab.run(&format!("trim run {back}")).computed().is_empty());
        assert!(lab.run("study run").computed().is_empty());
        lab.assert_same_results("whole", "run");
    }
}

#[test]
fn finished_work_is_hidden_and_comes_back_unless_it_is_deleted() {
    let lab = Lab::new();
    lab.run("study few --config small.toml --seeds 9");
    lab.small_study("run");
    lab.run("study run --epochs 200");
    let stored = lab.files("run/store/sgd");
    lab.refuses(2, "trim run --epochs 50 --delete", "100 epochs at the least");
    lab.refuses(2, "trim run --seeds 50..60", "none of those");
    lab.run("trim run --seeds 9 --epochs 100");
    lab.run("study run");
    lab.assert_same_results("few", "run");
    assert!(lab.files("run/store/sgd") == stored);
    assert!(lab.run("study run --seeds 40 --epochs 200").computed().is_empty());

    assert_has(&lab.run("trim run --seeds 9 --epochs 100 --delete").err, "71 stored solutions are deleted");
    assert!(lab.files("run/store/sgd") == lab.files("few/store/sgd"));
    assert!(lab.run("study run").computed().is_empty());
    lab.assert_same_results("few", "run");
    assert_eq!(lab.run("train run --seeds 10").computed(), ["train"]);
}

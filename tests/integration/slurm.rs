use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{Lab, Said, assert_has, finish};

/// Runs an array's tasks at once, and answers as one of a federation of clusters does.
const WORKING: &str = r#"last=0; for word; do case $word in --array=*) last=${word##*-};; --wrap=*) line=${word#--wrap=};; esac; done
    for task in $(seq 0 $last); do SLURM_CPUS_PER_TASK=1 SLURM_ARRAY_TASK_ID=$task sh -c "$line" >&2 || exit; done
    echo "$(grep -c . calls);north""#;

/// A lab with an `sbatch` that logs its calls and then runs `sbatch`, and the PATH that finds it.
fn cluster(sbatch: &str) -> (Lab, String) {
    let lab = Lab::new();
    for (name, script) in [
        ("bin/sbatch", format!("echo \"$*\" >> calls\n{sbatch}")),
        ("bin/scontrol", "echo 'MaxArraySize = 2'".to_owned()),
    ] {
        lab.write(name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(lab.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap());
    (lab, path)
}

fn shell(lab: &Lab, path: &str, script: &str, code: i32) -> Said {
    finish(
        Command::new("sh").args(["-c", script]).env("PATH", path).env("MOONBAYES_DRAFT", "1").current_dir(lab.path("")),
        code,
    )
}

#[test]
fn jobs_are_chained_split_at_the_array_limit_and_given_paths_as_text() {
    let (lab, path) = cluster(WORKING);
    let (run, line) =
        ("it's 5% $(true)", r#"study "it's 5% \$(true)" --config small.toml --slurm 3 --sbatch=--time=5"#);
    let script = finish(lab.command(&format!("{line} --print-scripts")).env("PATH", &path), 0).out;
    assert!(!lab.path("calls").exists() && !lab.path(run).exists());

    lab.run("study one --config small.toml");
    finish(lab.command(line).env("PATH", &path), 0);
    lab.assert_same_results("one", run);
    let calls = lab.read("calls");
    let count = calls.lines().count();
    assert!(
        count % 2 == 1 && calls.lines().all(|call| call.contains("--time=5") && call.contains("--wait 70")),
        "{calls}"
    );
    assert_has(&calls, "it's 5%% $(true)/logs/train-%A_%a.log");
    assert_has(calls.lines().last().unwrap(), &format!("--dependency=afterany:{}:{}", count - 2, count - 1));

    lab.write("calls", "");
    std::fs::remove_dir_all(lab.path(run)).unwrap();
    shell(&lab, &path, &script, 0);
    assert_eq!(lab.read("calls"), calls);
    lab.assert_same_results("one", run);
}

#[test]
fn printing_or_failing_to_submit_changes_nothing() {
    let (lab, path) = cluster("echo 'no such account' >&2; exit 1");
    lab.run("study run --config small.toml");
    let before = lab.files("run");
    lab.run("study run --seeds 50000 --slurm 4 --print-scripts");
    for line in ["study run --seeds 50000", "study new/run", "sweep new/sweep --grid sgd.lr=0.1"] {
        assert_has(&finish(lab.command(&format!("{line} --slurm 4")).env("PATH", &path), 1).err, "no such account");
    }
    assert!(lab.files("run") == before && !lab.path("run/logs").exists() && !lab.path("new").exists());
    lab.refuses(2, "sweep all --grid data.source=nowhere.csv --slurm 2 --print-scripts", "nowhere.csv");
}

#[test]
fn a_throttle_reaches_every_array_and_quiet_hides_no_id() {
    let (lab, path) = cluster(r#"case "$*" in *--quiet*) ;; *) grep -c . calls;; esac"#);
    finish(lab.command("study run --slurm 2 --sbatch=--array=0-7%4 --sbatch=--quiet").env("PATH", &path), 0);
    for call in lab.read("calls").lines() {
        let arrays: Vec<&str> = call.split(' ').filter(|word| word.starts_with("--array")).collect();
        assert_eq!(arrays, if call.contains("moonbayes-compare") { &[][..] } else { &["--array=0-1%4"] });
    }
}

#[test]
fn a_submission_that_fails_part_way_gives_the_line_that_cancels_it() {
    let (lab, path) = cluster("[ $(grep -c . calls) -le 2 ] || exit 1; echo 10$(grep -c . calls)");
    assert_has(&finish(lab.command("study run --slurm 2").env("PATH", &path), 1).err, "scancel 101 102");
    lab.write("calls", "");
    assert_has(&shell(&lab, &path, &lab.run("study run --slurm 2 --print-scripts").out, 1).err, "scancel 101 102");
}

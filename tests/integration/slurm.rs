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
    finish(lab.prepare(&mut Command::new("sh")).args(["-c", script]).env("PATH", path), code)
}

#[test]
fn jobs_are_chained_split_at_the_array_limit_and_given_paths_as_text() {
    let (lab, path) = cluster(WORKING);
    let (run, line) =
        ("it's 5% $(true)", r#"study "it's 5% \$(true)" --config small.toml --slurm 3 --sbatch=--time=5"#);
    let script = finish(lab.command(&format!("{line} --print-scripts")).env("PATH", &path), 0).out;
    assert!(!lab.path("calls").exists() && !lab.path(run).exists());

    lab.small_study("one");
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
    lab.small_study("run");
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

/// The log of a direct submission, which the printed script must repeat.
fn both_ways(lab: &Lab, path: &str, line: &str) -> String {
    lab.write("calls", "");
    let script = finish(lab.command(&format!("{line} --print-scripts")).env("PATH", path), 0).out;
    shell(lab, path, &format!("export SLURM_CPUS_PER_TASK=64\n{script}"), 0);
    let calls = lab.read("calls");
    lab.write("calls", "");
    finish(lab.command(line).env("PATH", path).env("SLURM_CPUS_PER_TASK", "64"), 0);
    assert_eq!(lab.read("calls"), calls);
    calls
}

#[test]
fn a_throttle_limits_the_whole_submission() {
    for (shards, throttle, expected) in [(8, 4, 4), (8, 5, 4), (7, 3, 2), (3, 1, 1), (5, 5, 5)] {
        let (lab, path) = cluster("grep -c . calls");
        let calls = both_ways(&lab, &path, &format!("study run --slurm {shards} --sbatch=--array=0-7%{throttle}"));
        let tasks = |call: &str| {
            let last = call.split_once("--array=0-").map_or("0", |(_, rest)| rest.split('%').next().unwrap());
            throttle.min(last.parse::<usize>().unwrap() + 1)
        };
        // A job can run beside any earlier one for which it does not itself wait, since those between may be cancelled.
        let beside = |(index, call): (usize, &str)| {
            let awaited: Vec<&str> = call.split_once("afterany:").map_or(vec![], |(_, ids)| ids.split(':').collect());
            let free = calls.lines().zip(1..=index + 1).filter(|(_, id)| !awaited.contains(&&*id.to_string()));
            free.map(|(call, _)| tasks(call)).sum::<usize>()
        };
        assert_eq!(calls.lines().enumerate().map(beside).max(), Some(expected), "{calls}");
    }
}

#[test]
fn a_task_uses_the_cpus_of_its_own_allocation() {
    let (lab, path) = cluster(
        r#"for word; do case $word in
            --cpus-per-task=*) export SLURM_CPUS_PER_TASK=${word#*=};; --wrap=*) line=${word#--wrap=exec};;
        esac; done
        SLURM_CPUS_ON_NODE=4 SLURM_ARRAY_TASK_ID=0 sh -c "echo $line" >> tasks; echo 1"#,
    );
    for (run, threads) in [("one", "--threads 4"), ("other --sbatch=--cpus-per-task=3", "--threads 3")] {
        lab.write("tasks", "");
        both_ways(&lab, &path, &format!("study {run} --slurm 1"));
        assert_has(&lab.read("tasks"), threads);
        assert!(lab.read("tasks").lines().all(|task| task.contains(threads)));
    }
}

#[test]
fn a_banner_is_not_taken_for_a_jobs_id() {
    let banner = "echo '*** Welcome ***'; echo '12; days to the upgrade'; echo '300 hours left'; echo";
    let (lab, path) = cluster(&format!("{banner}; echo \"10$(grep -c . calls);north\"; {banner}"));
    let calls = both_ways(&lab, &path, "study run --slurm 3");
    assert!(calls.lines().nth(2).unwrap().ends_with("--dependency=afterany:101:102"), "{calls}");

    let (lab, path) = cluster(banner);
    assert_has(&finish(lab.command("study run --slurm 2").env("PATH", &path), 1).err, "gave no job id");
    assert_has(&shell(&lab, &path, &lab.run("study run --slurm 2 --print-scripts").out, 1).err, "gave no job id");
}

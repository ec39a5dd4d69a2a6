use crate::support::{Lab, assert_has};

#[test]
fn shards_at_once_in_one_folder_equal_one_process() {
    let lab = Lab::new();
    lab.run("study one --config small.toml");
    for command in ["train", "llc", "sample"] {
        lab.together((0..3).map(|index| format!("{command} many --config small.toml --shard {index}/3")));
    }
    assert!(lab.run("study many").computed().is_empty());
    lab.assert_same_results("one", "many");
}

#[test]
fn a_missing_shard_is_named() {
    let lab = Lab::new();
    lab.together([0, 2].map(|index| format!("train run --config small.toml --shard {index}/3")));
    for line in ["compare run", "llc run", "llc run --shard 0/2", "export run out.safetensors"] {
        lab.refuses(2, line, "shard 1/3 is missing");
    }
    lab.run("train run --shard 1/3");
    lab.run("sample run --sampler smc --shard 0/2");
    lab.refuses(2, "compare run", "shard 1/2 is missing");
}

#[test]
fn merged_folders_equal_one_and_count_an_overlap_once() {
    let lab = Lab::new();
    lab.run("study one --config small.toml");
    lab.run("train even --config small.toml --shard 0/2");
    lab.run("train odd --config small.toml --shard 1/2");
    lab.run("train overlap --config small.toml --seeds 10..20");
    assert_has(&lab.exits(2, "merge all even overlap").err, "shard 1/2 is missing");
    lab.run("merge all odd");
    assert!(!lab.run("study all").computed().contains(&"train"));
    lab.assert_same_results("one", "all");
    for (other, flags, cause) in
        [("a", "--lr 0.1", "sgd.lr"), ("b", "--set data.noise=0.1", "data.noise"), ("c", "--epochs 9", "sgd.epochs")]
    {
        lab.run(&format!("train {other} --config small.toml {flags}"));
        lab.refuses(2, &format!("merge all {other}"), cause);
    }
}

#[cfg(unix)]
#[test]
fn slurm_jobs_are_chained_split_at_the_array_limit_and_given_paths_as_text() {
    use std::os::unix::fs::PermissionsExt;

    use crate::support::finish;

    let lab = Lab::new();
    // This sbatch runs an array's tasks at once, and answers as one of a federation of clusters does.
    let sbatch = r#"echo "$*" >> calls
        last=0; for word; do case $word in --array=*) last=${word##*-};; --wrap=*) line=${word#--wrap=};; esac; done
        for task in $(seq 0 $last); do SLURM_CPUS_PER_TASK=1 SLURM_ARRAY_TASK_ID=$task sh -c "$line" >&2 || exit; done
        echo "$(grep -c . calls);north""#;
    for (name, script) in [("bin/sbatch", sbatch), ("bin/scontrol", "echo 'MaxArraySize = 2'")] {
        lab.write(name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(lab.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", lab.path("bin").display(), std::env::var("PATH").unwrap());
    let line = r#"study "it's 5% \$(true)" --config small.toml --slurm 3 --sbatch=--time=5"#;
    let script = finish(lab.command(&format!("{line} --print-scripts")).env("PATH", &path), 0).out;
    assert!(!lab.path("calls").exists());

    lab.run("study one --config small.toml");
    finish(lab.command(line).env("PATH", &path), 0);
    lab.assert_same_results("one", "it's 5% $(true)");
    let calls = lab.read("calls");
    assert!(calls.lines().count() == 7 && calls.lines().all(|call| call.contains("--time=5")), "{calls}");
    assert_has(&calls, "it's 5%% $(true)/logs/train-%A_%a.log");
    assert_has(calls.lines().last().unwrap(), "--dependency=afterany:5:6");

    lab.write("calls", "");
    finish(std::process::Command::new("sh").args(["-c", &script]).env("PATH", &path).current_dir(lab.path("")), 0);
    assert_eq!(lab.read("calls"), calls);
}

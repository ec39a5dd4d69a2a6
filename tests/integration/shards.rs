use crate::support::{Lab, assert_has};

#[test]
fn shards_at_once_in_one_folder_equal_one_process() {
    let lab = Lab::new();
    lab.write("small.toml", lab.read("small.toml").replace("lr =", "temperature = 0.001, lr ="));
    lab.run("study one --config small.toml");
    for command in ["train", "llc", "sample", "twins"] {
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
    lab.small_study("one");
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

#[test]
fn a_stage_that_may_wait_takes_a_shard_that_turns_up_late() {
    let lab = Lab::new();
    lab.run("train run --config small.toml --shard 0/2");
    let mut waiting = lab.command("llc run --wait 600").spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert!(waiting.try_wait().unwrap().is_none());
    lab.run("train run --shard 1/2");
    assert!(waiting.wait().unwrap().success());
}

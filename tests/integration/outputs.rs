//! What `predict`, `export` and `report` write, and where they will not.

use crate::support::{Lab, assert_has};

#[test]
fn no_output_goes_over_a_runs_own_files() {
    let lab = Lab::new();
    lab.small_study("run");
    lab.run("train other --config small.toml");
    lab.write("points.csv", "x1,x2\n0,0\n");
    lab.write("board/scoreboard.toml", "format = 1\n");
    let own = [
        "run/config.toml",
        "run/data.csv",
        "run/tables/table2.csv",
        "run/history.csv",
        "run/new/../summary.json",
        "other/solutions.csv",
        "board/tables/scoreboard.csv",
    ];
    for path in own {
        lab.refuses(2, &format!("predict run points.csv {path}"), "a run keeps its own files");
    }
    let chunk = lab.files("run").into_keys().find(|name| name.starts_with("store/sgd")).unwrap();
    lab.refuses(2, &format!("export run run/{chunk}"), "a run keeps its own files");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(lab.path("run/store"), lab.path("link")).unwrap();
        lab.refuses(2, "export run link/sgd/new.safetensors", "a run keeps its own files");
    }
    lab.run("predict run points.csv run/predictions.csv");
    lab.run("export run run/networks.safetensors");
}

#[test]
fn only_what_the_same_command_wrote_is_replaced_unless_it_is_forced() {
    let lab = Lab::new();
    lab.run("train run --config small.toml");
    lab.write("points.csv", "x1,x2\n0,0\n");
    for (command, file) in [("export run", "networks.safetensors"), ("predict run points.csv", "moons.csv")] {
        let line = format!("{command} {file}");
        lab.refuses(2, &line, "give --force");
        lab.run(&format!("{line} --force"));
        assert_eq!(lab.json(&line)["replaced"], true);
    }
    // What the user has changed since is theirs.
    let mut bytes = std::fs::read(lab.path("networks.safetensors")).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    lab.write("networks.safetensors", bytes);
    lab.refuses(2, "export run networks.safetensors", "give --force");
    let predictions = lab.read("moons.csv");
    let (header, row) = predictions.split_once('\n').unwrap();
    let edits = [
        predictions.replace('\n', ",checked\n"),
        predictions.clone() + "my remarks\n",
        predictions.clone() + row,
        format!("{header}\n"),
        predictions.replace("0.0,0.0,", "1.0,0.0,"),
    ];
    for edited in edits {
        lab.write("moons.csv", edited);
        lab.refuses(2, "predict run points.csv moons.csv", "give --force");
    }
    lab.refuses(2, "predict run points.csv run/data.csv --force", "a run keeps its own files");
}

#[test]
fn a_run_with_one_side_gives_what_there_is() {
    let lab = Lab::new();
    lab.write("points.csv", "x1,x2\n0,1\n1,-0.5\n");
    lab.small_study("both");
    lab.run("predict both points.csv both.csv");
    for (command, side, other) in [("train", "sgd", "smc"), ("sample --sampler smc", "smc", "sgd")] {
        lab.run(&format!("{command} {side} --config small.toml"));
        lab.run(&format!("predict {side} points.csv out.csv"));
        let column = format!("{side}_p_upper moon");
        assert!(
            lab.column("out.csv", &column) == lab.column("both.csv", &column) && !lab.read("out.csv").contains(other)
        );
        lab.run(&format!("report {side}"));
        let page = lab.read(&format!("{side}/report.html"));
        assert!(page.contains("log Z") == (side == "smc") && page.contains("moonbayes study ."));
    }
}

#[test]
fn a_point_at_which_the_networks_overflow_gets_no_class() {
    let lab = Lab::new();
    for (run, data) in [("two", "moons"), ("three", "iris3")] {
        lab.run(&format!("sample {run} --sampler smc --config small.toml --data {data}"));
        lab.write("points.csv", if run == "two" { "0,1\n3e38,3e38\n" } else { "5,3,1,1\n3e38,3e38,3e38,3e38\n" });
        assert_has(&lab.run(&format!("predict {run} points.csv out.csv")).err, "left empty: 2.");
        assert_eq!(lab.column("out.csv", "smc_class").iter().map(String::is_empty).collect::<Vec<_>>(), [false, true]);
    }
}

use crate::support::{Lab, assert_has, finish};

const GRID: &str = "--config small.toml --grid sgd.lr=0.03,0.1 --grid network.hidden=[4,4],[3]";

#[test]
fn cells_share_the_posterior_and_equal_single_studies_whole_or_sharded() {
    let lab = Lab::new();
    let times = |said: &crate::support::Said, stage| said.computed().iter().filter(|done| **done == stage).count();
    let said = lab.run(&format!("sweep whole {GRID}"));
    assert_eq!((times(&said, "train"), times(&said, "smc")), (4, 2));
    assert!(lab.run(&format!("sweep whole {GRID}")).computed().is_empty());
    assert_eq!(lab.column("whole/sweep.csv", "network.hidden"), ["4,4", "3", "4,4", "3"]);
    let single = lab.json("study single --config small.toml --lr 0.1 --hidden 3");
    lab.assert_same_results("single", &format!("whole/cells/{}", lab.column("whole/sweep.csv", "cell")[3]));
    assert_eq!(single["divergences"][0]["kl"], lab.numbers("whole/sweep.csv", "kl_untempered")[3]);

    assert_eq!(single["answers"]["tempered"]["tv"], lab.numbers("whole/sweep.csv", "tv")[3]);
    assert_eq!(
        single["twins"]["reshuffled"]["memory"]["function"],
        lab.numbers("whole/sweep.csv", "memory_function")[3]
    );
    assert!(lab.path("whole/plots/sweep_maps.png").exists());

    lab.together([0, 2].map(|index| format!("sweep parts {GRID} --shard {index}/3")));
    assert_has(&lab.exits(1, &format!("sweep parts {GRID} --gather")).err, "sgd.lr=0.03+network.hidden=3");
    lab.run(&format!("sweep parts {GRID} --shard 1/3"));
    lab.run(&format!("sweep parts {GRID} --gather"));
    assert_eq!(lab.read("parts/sweep.csv"), lab.read("whole/sweep.csv"));
}

#[test]
fn a_sweep_carries_on_past_a_cell_that_fails() {
    let lab = Lab::new();
    let said = lab.exits(1, "sweep all --config small.toml --set sgd.weight_decay=0.001 --grid sgd.lr=1e30,0.05");
    assert_has(&said.err, "1 of 2 runs failed");
    assert_eq!(lab.column("all/sweep.csv", "verdict"), ["failed", "cannot tell"]);
    assert_has(&lab.column("all/sweep.csv", "error")[0], "diverged");
}

#[test]
fn a_wrong_grid_is_refused_before_any_cell_runs() {
    let lab = Lab::new();
    lab.refuses(2, "sweep all --grid sgd.lrr=0.1", "the nearest is `sgd.lr`");
    lab.refuses(2, "sweep all --grid sgd.lr=0.1,-1", "sgd.lr must be a positive number");
    lab.refuses(2, "sweep all --grid sgd.lr", "KEY=V1,V2");
}

#[test]
fn a_change_that_the_cells_refuse_changes_nothing() {
    let lab = Lab::new();
    lab.run("sweep all --config small.toml --grid sgd.lr=0.03,0.1");
    lab.refuses(2, "sweep all --grid sgd.lr=0.2,0.03 --hidden 3", "network.hidden = 4,4, not 3");
}

#[test]
fn cells_have_the_same_seeds_and_an_old_grids_plots_go() {
    let lab = Lab::new();
    lab.run("sweep all --config small.toml --grid sgd.lr=0.03 --grid cluster.k=3");
    lab.write("all/plots/sweep_mine.png", "mine");
    assert_has(&lab.run("sweep all --grid sgd.lr=0.1,0.03 --grid cluster.k=3 --seeds 20").err, "every run gets 40");
    assert_eq!(lab.column("all/sweep.csv", "seeds"), ["40", "40"]);
    lab.run("sweep all --grid cluster.k=3");
    let plots: Vec<String> = lab.files("all/plots").into_keys().collect();
    assert_eq!(plots, ["sweep_cluster_k.csv", "sweep_cluster_k.png", "sweep_cluster_k.svg", "sweep_mine.png"]);
}

#[test]
fn the_command_offered_for_a_cell_works_and_outlasts_the_sweep() {
    let lab = Lab::new();
    let sweep = "sweep all --config small.toml --set sgd.weight_decay=1e-9 --grid sgd.lr=1e30,0.05 --grid sgd.epochs=100 --set smc.replicates=1";
    assert_has(&lab.exits(1, sweep).out, "1 of the 2 runs failed");
    let page = lab.read("all/report.html");
    assert!(page.contains("href=\"#runs-that-need-attention\">failed") && page.contains("the run failed"));
    let commands: Vec<&str> =
        page.split("<code>moonbayes ").skip(1).map(|rest| rest.split("</code>").next().unwrap()).collect();
    assert!(commands.len() == 2 && commands[1].contains("smc.replicates=4"), "{commands:?}");
    for command in commands {
        finish(lab.command(&command.replace("&#39;", "'")).current_dir(lab.path("all")), 0);
    }
    let said = lab.exits(1, sweep);
    assert!(!said.computed().contains(&"smc") && said.out.contains("smc.replicates=4`"), "{}", said.out);
    // A new value from the sweep itself does reach the cell.
    assert!(!lab.exits(1, &format!("{sweep} --set smc.replicates=2")).out.contains("smc.replicates=4"));
}

#[test]
fn a_sweep_over_the_clusters_shows_its_kls_and_does_the_rest_once() {
    let lab = Lab::new();
    let flags = "--config small.toml --set llc.sampler=auto";
    let said = lab.run(&format!("sweep all {flags} --grid cluster.k=2,3 --grid cluster.space=units,function"));
    for step in ["train", "answers", "llc pilot", "survey"] {
        assert_eq!(
            said.err.lines().filter(|line| line.trim().starts_with(&format!("{step} "))).count(),
            1,
            "{step}: {}",
            said.err
        );
    }
    let alone = lab.json(&format!("study alone {flags} -k 3 --set cluster.space=function"));
    lab.assert_same_results("alone", "all/cells/cluster.k=3+cluster.space=function");
    let mut rows = alone["divergences"].as_array().unwrap().iter();
    let row = rows.find(|row| row["posterior"] == "smc_tempered" && row["candidate"] == "sgd").unwrap();
    let found = ["", "_low", "_high"]
        .map(|end| lab.column("all/sweep.csv", &format!("kl_from_tempered_posterior{end}"))[3].parse::<f64>().ok());
    assert_eq!(
        found,
        [&row["kl"], &row["kl_interval"][0], &row["kl_interval"][1]].map(|kl| kl.as_f64().or(Some(f64::INFINITY)))
    );
    assert!(
        said.out.contains("KL(tempered posterior ‖ SGD)")
            && !lab.read("all/cells/cluster.k=2+cluster.space=units/report.html").contains("base64")
    );
}

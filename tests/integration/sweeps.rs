use crate::support::{Lab, Number, assert_has, finish};

const GRID: &str = "--config small.toml --grid sgd.lr=0.03,0.1 --grid network.hidden=[4,4],[3]";

#[test]
fn cells_share_the_posterior_and_equal_single_studies_whole_or_sharded() {
    let lab = Lab::with_figures();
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
    let verdicts = lab.column("all/sweep.csv", "verdict");
    assert!(verdicts[0] == "failed" && ["cannot tell", "does not agree"].contains(&&*verdicts[1]), "{verdicts:?}");
    assert_has(&lab.column("all/sweep.csv", "error")[0], "diverged");
}

#[test]
fn cells_side_by_side_share_their_work_and_give_the_same_table() {
    let lab = Lab::new();
    let [one, four] = [1, 4].map(|threads| {
        lab.run(&format!("sweep by{threads} --config small.toml --grid cluster.k=2,3,4,5 --threads {threads}"))
    });
    for stage in ["train", "llc", "smc"] {
        let times = |err: &str| {
            err.lines().filter(|line| line.split_whitespace().count() == 3 && line.trim().starts_with(stage)).count()
        };
        assert!(times(&one.err) > 0 && times(&one.err) == times(&four.err), "{stage}: {}", four.err);
    }
    assert_eq!(lab.read("by1/sweep.csv"), lab.read("by4/sweep.csv"));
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
    let lab = Lab::with_figures();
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
    let lab = Lab::with_figures();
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
#[ignore = "slow"]
fn a_sweep_over_the_clusters_shows_its_kls_and_does_the_rest_once() {
    let lab = Lab::with_everything();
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

/// The sweep's row for its first cell must have what that cell's summary.json has.
#[track_caller]
fn assert_first_row_follows_its_cell(lab: &Lab, after: &str) {
    let summary = lab.summary(&format!("all/cells/{}", lab.column("all/sweep.csv", "cell")[0]));
    for (column, value) in [
        ("seeds", &summary["sgd"]["seeds"]),
        ("kl_untempered", &summary["divergences"][0]["kl"]),
        ("tv", &summary["answers"]["tempered"]["tv"]),
        ("log_evidence", &summary["criteria"]["log_evidence"]),
        ("memory_function", &summary["twins"]["reshuffled"]["memory"]["function"]),
        ("nbeta_by_masses", &summary["tempered_posterior"]["nbeta_by_masses"]),
    ] {
        let in_row = lab.column("all/sweep.csv", column)[0].parse::<f64>().ok().filter(|value| value.is_finite());
        assert_eq!(in_row, value.as_f64(), "{column} after `{after}`");
    }
    let verdict = summary["audit"]["verdict"]["outcome"].as_str().unwrap_or_default();
    assert_eq!(lab.column("all/sweep.csv", "verdict")[0], verdict, "after `{after}`");
}

#[test]
fn the_table_follows_a_cell_through_every_command_that_its_page_suggests() {
    let lab = Lab::new();
    lab.run("sweep all --config small.toml --grid sgd.lr=0.05,0.03");
    let (cell, other) =
        (lab.path("all/cells/sgd.lr=0.05"), lab.read("all/sweep.csv").lines().last().unwrap().to_owned());
    let page = lab.read("all/cells/sgd.lr=0.05/report.html").replace("&#39;", "'");
    let mut commands: Vec<&str> =
        page.split("<code>moonbayes ").skip(1).map(|rest| rest.split("</code>").next().unwrap()).collect();
    commands.sort_unstable();
    commands.dedup();
    assert!(commands.iter().any(|command| command.starts_with("study . --seeds")), "{commands:?}");
    commands.extend([
        "train . --seeds 210",
        "llc .",
        "compare .",
        "judge . --set prior.sigma=2",
        "trim . --seeds 30",
        "twins .",
    ]);
    for command in commands {
        finish(lab.command(command).current_dir(&cell), 0);
        assert_first_row_follows_its_cell(&lab, command);
        assert_eq!(lab.read("all/sweep.csv").lines().last().unwrap(), other, "after `{command}`");
    }
    assert_has(&lab.read("all/report.html"), "1 of the 2 runs must be compared again");
}

#[test]
fn a_ranking_by_evidence_says_what_it_left_out_and_shows_each_noise() {
    let lab = Lab::new();
    let sweep = |models: &str| {
        let grid = format!("--grid network.hidden={models} --set smc.budget=0.01");
        lab.run(&format!("sweep all --only smc --data linear --set data.n=32 --set likelihood.noise=learn {grid}"))
            .out
            .replace('\n', " ")
    };
    assert_has(
        &sweep("none,[300],[400]"),
        "Only one model, `network.hidden=none`, could be ranked, so there is no winner",
    );
    let noise = lab.summary("all/cells/network.hidden=none")["criteria"]["label_noise"][0].number();
    assert!((lab.column("all/sweep.csv", "label_noise")[0].parse::<f64>().unwrap() - noise).abs() < 1e-12);
    // Each cell's warning has its own numbers.
    let page = lab.read("all/report.html");
    assert!(["300", "400"].iter().all(|width| page.contains(&format!("network.hidden={width}: The "))), "{page}");
    let said = sweep("none,[1],[400]");
    assert!(
        said.contains("Of the 2 models that could be ranked, among 3,") && said.contains("noise, in the label's units"),
        "{said}"
    );
    assert_has(&said, "Not ranked, and perhaps better: `network.hidden=400`.");
}

use crate::support::{Lab, assert_has, finish};

/// The page up to its first heading, without its links.
fn first_screen(lab: &Lab, run: &str) -> String {
    let page = lab.read(&format!("{run}/report.html")).replace("</a>", "");
    let top = page.split_once("<main>").unwrap().1.split("<h2").next().unwrap();
    top.split("<a ").enumerate().map(|(i, part)| if i == 0 { part } else { part.split_once('>').unwrap().1 }).collect()
}

#[test]
fn what_was_run_and_what_undermines_it_stand_above_the_answers() {
    let lab = Lab::new();
    lab.write(
        "large.csv",
        (0..40).map(|i| format!("{},{}\n", 50.0 + 9.0 * f64::from(i).sin(), i % 2)).collect::<String>(),
    );
    for (run, flags, said) in [
        ("dead", "--lr 1000", "no better than a constant"),
        ("large", "--data large.csv --lr 0.001 --set data.standardize=false", "far from the unit scale"),
        (
            "warm",
            "--set sgd.temperature=0.01",
            "Network: 2-4-4-1 relu, 37 parameters. Prior: normal, σ = 1. Method: Langevin",
        ),
    ] {
        lab.run(&format!("study {run} --config small.toml {flags}"));
        assert_has(first_screen(&lab, run).split_once("class=\"verdict\"").unwrap().0, said);
    }
}

#[test]
fn checks_made_on_request_are_in_the_report_for_as_long_as_they_hold() {
    let lab = Lab::new();
    lab.small_study("run");
    lab.run("history run --checkpoints 2 --seeds-per-cluster 1");
    lab.run("lemma run --members 1 --length 20");
    let has = || ["id=\"fig2a\"", "id=\"lemma\""].map(|part| lab.read("run/report.html").contains(part));
    assert_eq!(has(), [true, true]);
    lab.run("study run --set llc.localization=50");
    assert_eq!(has(), [false, true]);
}

#[test]
fn a_quantity_has_one_interval_and_each_row_of_table_2_its_own_xi() {
    let lab = Lab::with_full_numbers();
    let summary = lab.json("study run --config small.toml --beta fit");
    let (rows, choices) = (&summary["divergences"], &summary["audit"]["choices"]["numbers"][1]);
    assert_eq!([&choices["untempered"], &choices["tempered"]], [&rows[0], &rows[15]]);
    let mut rungs = summary["tempered_posterior"]["rungs"].as_array().unwrap().iter();
    assert_eq!(rungs.find(|rung| rung["beta"] == 1.0).unwrap()["kl_interval"], rows[0]["kl_interval"]);
    assert_eq!(
        summary["distance"]["by_epoch"].as_array().unwrap().last().unwrap()["interval"],
        summary["distance"]["posterior"]["interval"]
    );
    assert!(rows[2]["xi"] == summary["xi"]["used"] && rows[12]["xi"] != rows[2]["xi"]);
    assert_eq!(rows[12]["xi"], lab.numbers("run/tables/table2.csv", "xi")[12]);
}

#[test]
fn the_first_screen_says_what_is_lacking_and_gives_the_command() {
    let lab = Lab::new();
    lab.exits(2, "study lost --config small.toml --lr 1e30 --set sgd.weight_decay=1");
    assert_has(&first_screen(&lab, "lost"), "40 of 40 seeds diverged");
    assert_has(&first_screen(&lab, "lost"), "<code>moonbayes study . --lr 1e-1</code>");
    lab.run("train part --config small.toml");
    lab.run("report part");
    assert_has(&first_screen(&lab, "part"), "There is no SMC posterior");
    finish(lab.command("study .").current_dir(lab.path("part")), 0);
    assert!(!first_screen(&lab, "part").contains("There is no"));
}

#[test]
fn the_line_beside_the_paper_has_the_xi_that_its_kl_is_at() {
    let lab = Lab::with_figures();
    let summary = lab.json("study run --config small.toml --xi 0.5");
    assert!(summary["xi"]["best"] != 0.5 && summary["version"] == env!("CARGO_PKG_VERSION"));
    let [xi, kl] = ["xi", "kl"].map(|name| lab.numbers("run/tables/beside_the_paper.csv", name));
    assert!(xi == [0.5; 3] && summary["divergences"][15]["kl"] == kl[1]);
    // A figure's data is that of the summary, and Fig. 4b has five bars for each cluster.
    let bars = lab.column("run/plots/fig4b.csv", "mark").into_iter().zip(lab.column("run/plots/fig4b.csv", "y"));
    let heights: Vec<f64> = bars.filter(|(mark, _)| mark == "bar").map(|(_, y)| y.parse().unwrap()).collect();
    let masses = ["sgd", "tempered/integrated", "integrated_control", "smc", "sgld"]
        .map(|path| summary["masses"].pointer(&format!("/{path}")).unwrap().as_array().unwrap().clone());
    assert_eq!(masses.concat(), heights);
}

#[test]
fn the_command_to_reproduce_a_run_does_so_for_every_kind_of_run() {
    let lab = Lab::new();
    lab.run("study table --config small.toml --data tiny.csv --set data.standardize=true --set data.test=0.2");
    lab.run("import imported networks.safetensors --config small.toml --data tiny.csv --set smc.particles=8");
    lab.run("train a --config small.toml --seeds 5..20");
    lab.run("train b --config small.toml --seeds 30..50");
    lab.run("merge merged a b");
    lab.run("sweep all --config small.toml --grid network.hidden=[3]");
    for run in ["table", "imported", "merged", "all/cells/network.hidden=3"] {
        lab.run(&format!("study {run}"));
        let page = lab.read(&format!("{run}/report.html"));
        for line in page.split_once("<pre>").unwrap().1.split_once("</pre>").unwrap().0.replace("&#39;", "'").lines() {
            finish(lab.command(line.strip_prefix("moonbayes ").unwrap()).current_dir(lab.path(run)), 0);
        }
        lab.assert_same_results(run, &format!("{run}/RUN"));
        assert_eq!(page.contains("../../report.html"), run.starts_with("all"));
    }
    assert_has(&lab.read("table/report.html"), "It needs the table");
}

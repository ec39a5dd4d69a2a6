//! The main job: batches of seeds, the tables by cluster, and pages that outlive the commands that they offer.

use crate::support::{Lab, Number, advice, assert_has, finish, table, wobble};

#[test]
fn compare_straight_after_train_gives_the_llcs_and_the_kl_against_both_posteriors() {
    let lab = Lab::new();
    lab.run("train run --config small.toml --seeds 0..20");
    assert_eq!(lab.run("compare run").computed().len(), 3);
    lab.run("train run --seeds 20..40");
    let said = lab.run("compare run");
    assert!(said.computed().contains(&"llc") && !said.computed().contains(&"smc"), "{}", said.err);
    for part in ["LLC", "tempered posterior", "control", "run/plots/fig3.png", "run/plots/fig4b.png"] {
        assert_has(&said.out, part);
    }
    assert!(said.out.lines().count() <= 36, "{}", said.out);

    let summary = lab.json("compare run");
    assert_eq!(summary["tempered_posterior"]["nbeta"], summary["answers"]["tempered"]["nbeta"]);
    let masses = lab.numbers("run/tables/by_cluster.csv", "mass_tempered_posterior");
    assert_eq!(summary["masses"]["smc_tempered"].as_array().unwrap(), &masses);
    let shares = lab.numbers("run/tables/by_cluster.csv", "mass_sgd");
    let kl: f64 = masses.iter().zip(shares).filter(|(mass, _)| **mass > 0.0).map(|(q, p)| q * (q / p).ln()).sum();
    let rows = summary["divergences"].as_array().unwrap();
    let row = rows.iter().find(|row| row["posterior"] == "smc_tempered" && row["candidate"] == "sgd").unwrap();
    crate::support::assert_near(&row["kl"], kl, 1e-9);
}

#[test]
fn networks_that_have_learned_nothing_are_not_interpreted() {
    let lab = Lab::new();
    let said = lab.run("study run --config small.toml --lr 1000");
    for text in [said.out, lab.read("run/report.html")] {
        assert_has(&text, "The networks have learned nothing.");
        assert!(!text.contains("memory") && !text.contains("Table 2") && !text.contains("follow the"), "{text}");
    }
    assert_eq!(lab.json("compare run")["clusters"].as_array().unwrap().len(), 3);
}

#[test]
fn networks_that_training_has_not_moved_have_learned_nothing_whatever_their_luck() {
    let lab = Lab::new();
    for (run, model) in [("deep", "--hidden 4,4"), ("linear", "--hidden none")] {
        let said = lab.run(&format!("study {run} --config small.toml {model} --lr 1e-7 --epochs 5"));
        assert_has(&said.out, "The networks have learned nothing. 40 of 40");
        assert_has(&said.err, "raise the learning rate");
        let command = advice(&said.err, "[seeds_at_chance]").replacen("study", "train", 1);
        assert!(lab.json(&command)["sgd"]["loss"].number() < lab.summary(run)["sgd"]["loss"].number() - 0.005);
    }
}

#[test]
fn xi_is_not_identified_on_a_curve_that_is_no_better_than_uniform_masses() {
    let summary = Lab::new().json("study run --config small.toml --data diabetes --hidden 4 --seeds 200 --lr 0.01 --epochs 200 --set data.test=0.2 --set smc.budget=1e-9 --set llc.seeds=0 --set twins.seeds=0");
    let found = &summary["audit"]["xi_identified"];
    assert!(found["numbers"]["span"].number() < 10.0 && found["numbers"]["at_edge"] == false, "{found}");
    assert!(found["numbers"]["identified"] == false && found["sentence"].as_str().unwrap().contains("uniform masses"));
}

#[test]
fn advice_names_the_command_that_was_run() {
    let lab = Lab::new();
    let said = lab.run("train run --config small.toml --lr 1000").err;
    assert!(advice(&said, "no better than a constant").starts_with("train "), "{said}");
}

/// Each link to another file must lead to one.
fn assert_links_work(lab: &Lab, folder: &str) {
    let page = lab.read(&format!("{folder}/report.html"));
    for link in page.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        match link.strip_prefix('#') {
            Some(anchor) => assert!(page.contains(&format!("id=\"{anchor}\"")), "{link} in {folder}"),
            None if link.starts_with("data:") => (),
            None => assert!(lab.path(folder).join(link.replace("%3D", "=")).exists(), "{link} in {folder}"),
        }
    }
}

#[test]
fn after_each_command_that_a_page_in_a_sweep_offers_the_pages_are_there_and_current() {
    let lab = Lab::new();
    lab.write("line.csv", table("x,y", 40, |i| format!("{},{}", wobble(i), wobble(i) + 0.2 * wobble(i + 99))));
    let model = "--config small.toml --data line.csv --set likelihood.noise=2 --set data.standardize=false";
    lab.run(&format!("sweep all --only smc {model} --grid network.hidden=none,2"));
    assert_has(&lab.read("all/report.html"), "is too high for this data");
    let (run, before) = ("all/cells/network.hidden=none", lab.numbers("all/sweep.csv", "log_evidence"));
    let page = lab.read(&format!("{run}/report.html")).replace("&#39;", "'");
    let offered = page.split("<code>moonbayes ").skip(1).map(|rest| rest.split('<').next().unwrap());
    let offered: std::collections::BTreeSet<&str> = offered.collect();
    assert!(offered.iter().any(|command| command.contains("likelihood.noise=learn")), "{offered:?}");
    for command in offered {
        finish(lab.command(command).current_dir(lab.path(run)), 0);
        assert_links_work(&lab, run);
        assert_links_work(&lab, "all");
    }
    let after = lab.numbers("all/sweep.csv", "log_evidence");
    assert!(after[0] > before[0] + 10.0 && after[1] == before[1], "{before:?} {after:?}");
}

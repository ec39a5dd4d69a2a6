//! The comparison of cluster masses agrees where the theory is true, and not where it is false.

use std::collections::{BTreeSet, HashMap};

use candle_core::{Device, Tensor, safetensors};
use moonbayes_core::random::Key;
use serde_json::Value;

use crate::support::{Lab, Number, assert_gives, assert_has, assert_near, finish, warns};

/// Untempered SGD and tempered SGD against the posterior, and SGD against the tempered posterior.
fn judgements(summary: &Value) -> [&Value; 3] {
    let verdict = &summary["audit"]["verdict"];
    [&verdict["untempered"], verdict, &verdict["tempered_posterior"]]
}

fn outcomes(summary: &Value) -> [&str; 3] {
    judgements(summary).map(|judgement| judgement["outcome"].as_str().unwrap())
}

/// A KL and the ends of its interval, from the summary or from its fine partition.
fn kl(table: &Value, posterior: &str, candidate: &str) -> [f64; 3] {
    let mut rows = table["divergences"].as_array().unwrap().iter();
    let row = rows.find(|row| row["posterior"] == posterior && row["candidate"] == candidate).unwrap();
    [&row["kl"], &row["kl_interval"][0], &row["kl_interval"][1]].map(|kl| kl.as_f64().unwrap_or(f64::INFINITY))
}

#[test]
fn the_default_study_is_decided_with_narrow_intervals_and_no_warning() {
    let lab = Lab::with_full_numbers();
    let said = lab.run("study run");
    assert!(!said.err.contains("warning") && !said.out.contains("warning"), "{}{}", said.err, said.out);
    for part in
        ["Yes, but no more than the control does", "Uniform masses", "KL(tempered posterior ‖ SGD)", "not the theory"]
    {
        assert_has(&said.out.split_whitespace().collect::<Vec<_>>().join(" "), part);
    }
    assert_has(&lab.read("run/tables/kl.tex"), "KL(posterior $\\Vert$ SGD)");
    let summary = lab.summary("run");
    assert_eq!(outcomes(&summary), ["does not agree"; 3]);
    let headline = [("smc", "sgd"), ("smc", "integrated"), ("smc", "integrated_control"), ("smc_tempered", "sgd")];
    let kls = headline.map(|(posterior, candidate)| kl(&summary, posterior, candidate));
    assert!(kls.iter().all(|[_, low, high]| high - low <= 0.15), "{kls:?}");
    assert_near(&summary["audit"]["tempering"]["gain"], kls[0][0] - kls[1][0], 1e-12);
    assert_near(&summary["audit"]["tempering"]["gain_over_control"], kls[2][0] - kls[1][0], 1e-12);
    assert_gives(&summary, "low_coverage masses_moving drifting loss_mismatch");

    let columns = ["space", "k", "rule", "posterior", "xi"].map(|name| lab.column("run/tables/readings.csv", name));
    let readings: Vec<String> =
        (0..columns[0].len()).map(|row| columns.each_ref().map(|column| &*column[row]).join(" ")).collect();
    // Four spaces, five values of k, four rules, three posteriors and two values of ξ.
    assert_eq!(BTreeSet::from_iter(&readings).len(), 480);
    let own = format!("units 3 integrated smc {}", summary["xi"]["used"]);
    let own = readings.iter().position(|reading| *reading == own).unwrap();
    assert_eq!(
        ["kl", "kl_control"].map(|name| lab.column("run/tables/readings.csv", name)[own].parse()),
        [Ok(kls[1][0]), Ok(kls[2][0])]
    );
}

#[test]
#[ignore = "slow"]
fn the_default_studys_measured_d_is_out_of_reach_and_a_stated_one_is_used() {
    let lab = Lab::with_full_numbers();
    lab.run("study run");
    // Plain SGD's measured 1/D is fifty times the coldest rung.
    let measured = lab.json("compare run --set tempering.diffusion=measured");
    assert!(warns(&measured, "d_out_of_reach") && measured["masses"]["tempered"]["integrated"][0].is_null());
    assert_eq!(outcomes(&measured), ["does not agree", "cannot tell", "does not agree"]);
    // At 1/D = n the rule changes nothing.
    let stated = lab.json("compare run --set tempering.diffusion=0.001953125");
    assert_near(&stated["audit"]["tempering"]["gain"], 0.0, 1e-9);
}

#[test]
#[ignore = "slow"]
fn after_800_epochs_three_clusters_match_by_accident_and_ten_do_not() {
    let summary = Lab::with_full_numbers().json("study --epochs 800 --set llc.seeds=8 --set twins.seeds=0");
    assert_eq!(outcomes(&summary)[2], "does not agree");
    assert!(
        kl(&summary, "smc_tempered", "sgd")[0] < 0.1 && kl(&summary["fine_partition"], "smc_tempered", "sgd")[1] > 0.3
    );
    let [solutions, draws] = ["loss", "posterior_loss"].map(|loss| summary["clusters"][2][loss].number());
    assert!(warns(&summary, "loss_mismatch") && solutions > 1.5 * draws);
}

#[test]
#[ignore = "slow"]
fn langevin_training_agrees_and_its_masses_give_its_temperature_which_the_fit_of_xi_does_not() {
    let lab = Lab::with_full_numbers();
    let summary = lab.json("study run --config langevin");
    assert_eq!(
        (&outcomes(&summary)[1..], &summary["audit"]["verdict"]["diffusion"]),
        (&["agrees"; 2][..], &"measured".into())
    );
    for table in [&summary, &summary["fine_partition"]] {
        assert!(
            [kl(table, "smc", "integrated"), kl(table, "smc_tempered", "sgd")]
                .iter()
                .all(|kl| kl[1] == 0.0 && kl[2] < 0.06)
        );
        assert!(kl(table, "smc", "integrated_control")[1] > 0.2);
    }
    let [low, high] = [0, 1].map(|end| summary["tempered_posterior"]["nbeta_by_masses_interval"][end].number());
    assert!((75.0..150.0).contains(&low) && (150.0..300.0).contains(&high), "{low} to {high}");
    assert_eq!(outcomes(&lab.json("compare run --set tempering.diffusion=xi"))[1], "does not agree");
}

#[test]
fn plain_sgd_on_a_linear_model_agrees_under_its_measured_d() {
    let summary = Lab::with_full_numbers()
        .json("study --config mandt --set tempering.diffusion=measured --set llc.seeds=0 --set twins.seeds=0");
    assert_eq!(outcomes(&summary), ["agrees"; 3]);
}

#[test]
#[ignore = "slow"]
fn following_the_advice_ends_in_a_verdict_or_in_nothing_would_help() {
    let lab = Lab::with_full_numbers();
    let cases = [
        "--seeds 3 --set smc.replicates=1",
        "--set tempering.rule=density --xi 0.01",
        "--set tempering.diffusion=measured",
    ];
    for (index, flags) in cases.iter().enumerate() {
        let run = format!("run{index}");
        let mut summary =
            lab.json(&format!("study {run} --config small.toml --set llc.seeds=40 --set smc.budget=2 {flags}"));
        let mut followed = Vec::new();
        loop {
            let open = judgements(&summary).into_iter().filter(|judgement| judgement["outcome"] == "cannot tell");
            let reasons = open.flat_map(|judgement| judgement["reasons"].as_array().unwrap());
            let advice: Vec<&str> = reasons.map(|reason| reason["advice"].as_str().unwrap()).collect();
            let Some(command) = advice.iter().find_map(|advice| advice.split_once("`moonbayes ")) else {
                assert!(advice.iter().all(|advice| advice.contains("Nothing would help")), "{advice:?}");
                break;
            };
            let command = command.1.trim_end_matches("`.").to_owned();
            assert!(followed.len() < 8 && !followed.contains(&command), "{followed:?} and then {command}");
            let said = finish(lab.command(&format!("{command} --json")).current_dir(lab.path(&run)), 0);
            summary = serde_json::from_str(&said.out).unwrap();
            followed.push(command);
        }
        assert!(!followed.is_empty(), "{flags}");
    }
}

#[test]
fn report_samples_nothing_and_says_if_the_masses_need_more_replicates() {
    let lab = Lab::with_full_numbers();
    lab.run("train run --config small.toml --set cluster.kl_width=0.01");
    lab.run("sample run");
    let before = lab.files("run/store/smc");
    lab.run("report run");
    assert_gives(&lab.summary("run"), "masses_uncertain");
    assert!(lab.files("run/store/smc") == before);
    assert!(!warns(&lab.json("compare run"), "masses_uncertain") && lab.files("run/store/smc").len() > before.len());
    lab.run("study whole --config small.toml --set cluster.kl_width=0.01");
    assert_eq!(lab.json("compare run")["masses"], lab.json("compare whole")["masses"]);
}

/// Run by .ci/slow.
#[test]
#[ignore = "takes minutes"]
fn exact_draws_of_a_tempered_posterior_are_rarely_rejected_and_their_intervals_cover_zero() {
    const TRIALS: usize = 100;
    let lab = Lab::with_full_numbers();
    let particles = "--set smc.particles=128 --set smc.draws=1 --set smc.tolerance=100";
    lab.run(&format!("sample source --sampler smc {particles} --set smc.replicates=416"));
    lab.run("export source pool.safetensors --what smc --nbeta 150");
    let pool = safetensors::load(lab.path("pool.safetensors"), &Device::Cpu).unwrap();
    // No draw is used twice.
    let mut order = Key::new("exact draws").stream().permutation(416 * 128).into_iter().map(|place| place as u32);
    for count in [30, 500] {
        let (mut rejected, mut covered) = (0, [0, 0]);
        for trial in 0..TRIALS {
            let chosen = Tensor::from_iter(order.by_ref().take(count), &Device::Cpu).unwrap();
            let layers = pool.iter().filter(|(name, _)| name.ends_with("weight") || name.ends_with("bias"));
            let draws: HashMap<_, _> =
                layers.map(|(name, all)| (name.clone(), all.index_select(&chosen, 0).unwrap())).collect();
            safetensors::save(&draws, lab.path("draws.safetensors")).unwrap();
            // Each number of particles gives another reference, so the trials do not all share one error.
            let flags = format!(
                "--set llc.seeds=0 --set sgld.chains=1 --set sgld.draws=4 --set smc.particles={}",
                14 + trial % 5
            );
            lab.run(&format!("import run draws.safetensors {flags}"));
            let summary = lab.json("compare run");
            std::fs::remove_dir_all(lab.path("run")).unwrap();
            rejected += usize::from(outcomes(&summary)[2] == "does not agree");
            for (covered, table) in covered.iter_mut().zip([&summary, &summary["fine_partition"]]) {
                *covered += usize::from(kl(table, "smc_tempered", "sgd")[1] == 0.0);
            }
        }
        println!(
            "{count} draws: {rejected} rejected; the intervals on three clusters and on more cover zero {covered:?} times"
        );
        assert!(rejected <= 5 && covered.iter().all(|&covered| covered >= 90));
    }
}

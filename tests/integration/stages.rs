use crate::support::{Lab, Number, assert_has, assert_near, warns};

#[test]
fn a_study_writes_every_promised_file_and_key() {
    let lab = Lab::with_everything();
    let summary = lab.json("study --config small.toml");
    let files = lab.files("runs/moons");
    assert_eq!(summary, serde_json::from_slice::<serde_json::Value>(&files["summary.json"]).unwrap());
    for figure in ["fig1", "fig3", "fig4a", "fig4b", "clusters", "tempered_posterior", "steady_state"] {
        assert!(files[&format!("plots/{figure}.png")].starts_with(b"\x89PNG"));
        assert!(files[&format!("plots/{figure}.svg")].starts_with(b"<svg"));
    }
    assert!(
        files["solutions.csv"]
            .starts_with(b"seed,status,loss,accuracy,test_loss,displacement,alpha,llc,llc_se,cluster\n")
    );
    for masses in [
        "sgd",
        "theory",
        "sgld",
        "smc",
        "smc_tempered",
        "reweighted",
        "tempered/density",
        "tempered/mass",
        "tempered/mass_n",
        "tempered/integrated",
        "integrated_control",
    ] {
        let masses = summary.pointer(&format!("/masses/{masses}")).unwrap().as_array().unwrap();
        assert_near(&masses.iter().map(|mass| mass.number()).sum::<f64>().into(), 1.0, 1e-9);
    }
    let kls: Vec<f64> = summary["divergences"].as_array().unwrap().iter().map(|row| row["kl"].number()).collect();
    assert_eq!((kls.len(), lab.numbers("runs/moons/tables/table2.csv", "kl")), (21, kls));

    // The cluster table and the control follow from the exported files alone.
    let (names, losses) =
        (lab.column("runs/moons/solutions.csv", "cluster"), lab.numbers("runs/moons/solutions.csv", "loss"));
    let weights = candle_core::safetensors::load_buffer(&lab.weights("runs/moons"), &candle_core::Device::Cpu).unwrap();
    let parts: Vec<Vec<Vec<f32>>> =
        weights.values().map(|part| part.flatten_from(1).unwrap().to_vec2().unwrap()).collect();
    let density = |i: usize| {
        (-65.0 * losses[i] - parts.iter().flat_map(|part| &part[i]).map(|&w| f64::from(w).powi(2) / 2.0).sum::<f64>())
            .exp()
    };
    for (c, cluster) in summary["clusters"].as_array().unwrap().iter().enumerate() {
        let members: Vec<usize> = (0..40).filter(|&i| cluster["name"] == names[i]).collect();
        assert_eq!(cluster["count"], members.len());
        assert_near(&cluster["loss"], members.iter().map(|&i| losses[i]).sum::<f64>() / members.len() as f64, 1e-12);
        let share = members.into_iter().map(density).sum::<f64>() / (0..40).map(density).sum::<f64>();
        assert_near(&summary["masses"]["reweighted"][c], share, 1e-6);
    }
}

#[test]
fn a_change_redoes_only_what_depends_on_it() {
    let lab = Lab::new();
    assert_eq!(lab.run("study run --config small.toml").computed(), ["train", "smc", "llc", "sgld"]);
    assert_eq!(lab.states("run --set prior.sigma=2"), "done done stale stale done stale");
    for (flags, redone) in [
        ("", &[][..]),
        ("-k 2 --xi 0.5", &[]),
        ("--set prior.sigma=2", &["smc", "sgld"]),
        ("--set smc.replicates=3", &["smc"]),
    ] {
        assert_eq!(lab.run(&format!("study run {flags}")).computed(), redone, "{flags}");
    }
    lab.run("study fresh --config small.toml -k 2 --xi 0.5 --set prior.sigma=2 --set smc.replicates=3");
    lab.assert_same_results("run", "fresh");

    assert_has(&lab.run("train run --seeds 50").err, "out of date");
    assert!(lab.column("run/solutions.csv", "cluster").concat().is_empty());
    assert_eq!(lab.states("run"), "done partial stale done partial stale");
    lab.refuses(2, "report run", "`llc` has not finished");
}

#[test]
fn the_stages_one_by_one_and_the_library_equal_a_study() {
    let lab = Lab::new();
    lab.small_study("whole");
    let alone = lab.json("sample parts --sampler smc --config small.toml");
    assert!(alone["smc"]["log_evidence"].is_f64() && alone["masses"].is_null());
    assert_eq!(lab.states("parts"), "missing missing missing done missing missing");
    lab.run("train parts");
    lab.run("report parts");
    assert!(warns(&serde_json::from_str(&lab.read("parts/summary.json")).unwrap(), "stage_missing"));
    for command in ["llc", "sample", "compare --strict", "twins", "compare", "report"] {
        lab.run(&format!("{command} parts"));
    }
    lab.assert_same_results("whole", "parts");

    let lab = Lab::with_full_numbers();
    lab.small_study("whole");
    lab.write("library/config.toml", lab.read("small.toml"));
    assert_eq!(moonbayes::study(lab.path("library"), &["cluster.k=3"]).unwrap(), lab.read("whole/summary.json"));
}

#[test]
fn beta_one_is_the_posterior_itself() {
    let summary = Lab::new().json("study --config small.toml --beta 1");
    assert_eq!(summary["masses"]["smc_tempered"], summary["masses"]["smc"]);
    assert_eq!(summary["tempered_posterior"]["fitted"], false);
}

#[test]
fn settings_at_their_edges_give_a_report_or_a_clear_refusal() {
    let lab = Lab::with_everything();
    let cases = [
        "--seeds 3 --epochs 1 --batch 1000 --set sgld.draws=1 --set sgld.chains=1 --set smc.replicates=1 --set llc.chains=1",
        "--set data.n=4 --hidden 1 --set cluster.space=function -k 2",
        "--lr 1e-30 --set cluster.space=raw -k 12 --xi 1e-30",
        "--set sgld.step=1e6 --set llc.step=1e6 --set cluster.space=directions",
        "--set sgd.optimizer=adam --set sgd.weight_decay=0.01 --set llc.sampler=rmsprop --set sgld.start=prior --set sgld.batch=8",
        "--set llc.sampler=hmc --set sgld.start=random --set sgld.thin=3 --set sgld.burn_in=10 --set tempering.rule=mass_n",
    ];
    for (index, flags) in cases.iter().enumerate() {
        let summary = lab.json(&format!("study {index} --config small.toml {flags}"));
        let outcome = if [3, 4].contains(&index) { "does not agree" } else { "cannot tell" };
        assert_eq!(summary["audit"]["verdict"]["outcome"], outcome, "{flags}");
        assert_eq!(warns(&summary, "sgld_diverged") && warns(&summary, "llc_diverged"), flags.contains("step=1e6"));
    }
}

#[test]
fn the_calibration_and_the_lemma_run_on_request() {
    let lab = Lab::with_figures();
    lab.run("train run --config small.toml");
    assert_has(&lab.run("llc run --calibrate").out, "llc.step=");
    assert_eq!(lab.json("lemma run --members 1 --length 20").as_array().unwrap().len(), 3);
    assert!(["plots/calibration.png", "plots/lemma.png"].iter().all(|file| lab.files("run").contains_key(*file)));
}

#[test]
fn status_reads_no_chunk_until_the_store_changes() {
    let lab = Lab::new();
    lab.small_study("run");
    let (name, mut bytes) = lab.files("run/store/sgd").pop_last().unwrap();
    let (chunk, said) = (format!("run/store/sgd/{name}"), lab.run("status run").out);
    bytes.fill(0);
    lab.write(&chunk, bytes);
    assert_eq!(lab.run("status run").out, said);
    lab.refuses(1, "study run", "is damaged");
    std::fs::remove_file(lab.path(&chunk)).unwrap();
    assert!(lab.states("run").starts_with("partial"));
    lab.run("study run");
    std::fs::remove_file(lab.path("run/store/cache/inventory.postcard")).unwrap();
    assert_eq!(lab.run("status run").out, said);
}

use crate::support::{Lab, Number, assert_near};

#[test]
fn a_history_ends_at_the_stored_solutions_and_passes_through_shorter_runs() {
    let lab = Lab::with_figures();
    let flags = "--config small.toml --set sgd.momentum=0.5";
    lab.run(&format!("study run {flags}"));
    lab.run(&format!("train short {flags} --epochs 10"));
    let history = lab.json("history run --checkpoints 3 --seeds-per-cluster 2");
    assert!(
        lab.read("run/history.csv").starts_with("seed,cluster,epoch,step,loss,test_loss,displacement,llc,llc_se\n")
    );
    assert_eq!(lab.column("run/history.csv", "step")[..3], ["9", "90", "900"]);
    for (row, seed) in lab.numbers("run/history.csv", "seed").into_iter().enumerate() {
        let same = |run: &str, name| {
            assert_eq!(
                lab.column("run/history.csv", name)[row],
                lab.column(&format!("{run}/solutions.csv"), name)[seed as usize]
            )
        };
        match row % 3 {
            1 => ["loss", "test_loss", "displacement"].into_iter().for_each(|name| same("short", name)),
            2 => ["loss", "displacement", "llc", "llc_se", "cluster"].into_iter().for_each(|name| same("run", name)),
            _ => (),
        }
    }
    let life = history["seeds"].as_array().unwrap().iter().find(|life| life["llc"].is_f64()).unwrap();
    let alpha = lab.numbers("run/solutions.csv", "alpha")[life["seed"].as_u64().unwrap() as usize];
    assert_near(&life["d_s"], 2.0 * life["llc"].number() * alpha, 1e-12);
    assert!(
        ["plots/fig2a.png", "plots/fig2b.svg", "plots/history.png", "tables/table1.tex"]
            .iter()
            .all(|file| lab.path("run").join(file).exists())
    );

    lab.run("export run early.safetensors --epoch 10");
    assert!(std::fs::read(lab.path("early.safetensors")).unwrap() == lab.weights("short"));
    lab.refuses(2, "export run late.safetensors --epoch 101", "at most the run's 100");
    lab.run("train run --epochs 101");
    assert!(!lab.path("run/history.csv").exists());
}

#[test]
fn draws_are_exported_at_any_sample_size_on_the_ladder() {
    let lab = Lab::new();
    lab.run("sample run --sampler smc --config small.toml --set smc.particles=128");
    let loss = |nbeta| {
        lab.run(&format!("export run out.safetensors --what smc --nbeta {nbeta}"));
        lab.json(&format!("import at{nbeta} out.safetensors --config small.toml"))["sgd"]["loss"].number()
    };
    let losses = [3, 10, 30, 65].map(loss);
    assert!(losses.is_sorted_by(|hot, cold| hot > cold), "{losses:?}");
    lab.refuses(2, "export run out.safetensors --what smc --nbeta 66", "smc.coldest");
}

#[test]
fn each_reading_of_the_spectral_dimension_gives_the_other_beside_it() {
    let lab = Lab::new();
    let (own, shared) =
        (lab.json("study run --config small.toml"), lab.json("compare run --set tempering.spectral=shared"));
    for (one, other) in [(&own, &shared), (&shared, &own)] {
        assert!(
            one["other_reading"]["divergences"] == other["divergences"] && one["other_reading"]["xi"] == other["xi"]
        );
    }
    let [llcs, alphas] = ["llc", "alpha"].map(|name| lab.numbers("run/solutions.csv", name));
    let mut dimensions: Vec<f64> = llcs.iter().zip(alphas).map(|(llc, alpha)| 2.0 * llc * alpha).collect();
    dimensions.sort_by(f64::total_cmp);
    let cluster = &shared["clusters"][1];
    assert_near(&cluster["d_walk"], 4.0 * cluster["llc"].number() / (dimensions[19] + dimensions[20]), 1e-9);
    assert!(own["audit"]["holdout"]["numbers"]["scores"] != shared["audit"]["holdout"]["numbers"]["scores"]);
    assert_eq!(own["divergences"][2]["kl"], lab.numbers("run/tables/table2.csv", "kl_cluster")[2]);
}

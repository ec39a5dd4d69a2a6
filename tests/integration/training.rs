use crate::support::{Lab, assert_has, column, finish, in_tests, warns};

/// The two-sample Kolmogorov–Smirnov statistic, scaled so that it passes 1.95 one time in a thousand.
fn kolmogorov_smirnov(a: &[f64], b: &[f64]) -> f64 {
    let below = |sample: &[f64], x: f64| sample.iter().filter(|&&y| y <= x).count() as f64 / sample.len() as f64;
    let gap = a.iter().chain(b).map(|&x| (below(a, x) - below(b, x)).abs()).fold(0.0, f64::max);
    gap * ((a.len() * b.len()) as f64 / (a.len() + b.len()) as f64).sqrt()
}

#[test]
fn losses_and_displacements_cannot_be_told_from_pytorchs_though_another_rate_can() {
    let lab = Lab::new();
    lab.run("train same --data moons.csv --seeds 1000");
    lab.run("train faster --data moons.csv --seeds 1000 --lr 0.012");
    for name in ["loss", "displacement"] {
        let cells = column(&in_tests("reference/pytorch_sgd.csv"), name);
        let theirs: Vec<f64> = cells.iter().map(|cell| cell.parse().unwrap()).collect();
        assert!(kolmogorov_smirnov(&lab.numbers("same/solutions.csv", name), &theirs) < 1.95, "{name}");
        assert!(kolmogorov_smirnov(&lab.numbers("faster/solutions.csv", name), &theirs) > 1.95, "{name}");
    }
}

#[test]
fn batches_of_seeds_add_up_at_any_thread_count() {
    let lab = Lab::new();
    lab.write("small.toml", lab.read("small.toml").replace("lr =", "temperature = 0.001, lr ="));
    lab.run("train whole --config small.toml --seeds 50 --threads 1");
    lab.run("train parts --config small.toml --seeds 23..50 --threads 3");
    lab.run("train parts --seeds 0..30 --threads 2");
    assert_eq!(lab.numbers("parts/solutions.csv", "seed"), (0..50).map(f64::from).collect::<Vec<_>>());
    assert!(lab.weights("whole") == lab.weights("parts"));
    lab.run("study whole --threads 1");
    lab.run("study parts --threads 3");
    lab.assert_same_results("whole", "parts");
}

/// Runs the commands on each network with each instruction set that is `wanted`, and compares the folders.
fn assert_same_bits(networks: &[&str], commands: &[&str], wanted: fn(&str) -> bool) {
    let lab = Lab::new();
    let refusal = finish(lab.command("status").env("MOONBAYES_ISA", "none"), 2).err;
    let mut sets: Vec<&str> = refusal.trim().rsplit_once(": ").unwrap().1.split(", ").collect();
    assert!(sets.contains(&"portable"), "{refusal}");
    sets.retain(|set| wanted(set));
    for (case, hidden) in networks.iter().enumerate() {
        for set in &sets {
            for command in commands {
                let flags = "--config small.toml --set sgd.temperature=0.001 --seeds 20 --set smc.particles=8";
                let line = format!("{command} {set}{case} {flags} --hidden {hidden}");
                finish(lab.command(&line).env("MOONBAYES_ISA", set), 0);
            }
            let [first, own] = [sets[0], set].map(|set| lab.files(&format!("{set}{case}")));
            assert!(first == own, "{set} differs from {} on {hidden}", sets[0]);
        }
    }
}

/// Its LLC is by HMC, and so needs no long check against HMC.
const WHOLE_STUDY: [&str; 1] = ["study --set llc.sampler=hmc"];
/// Shards leave out the checks and the comparison.
const STAGES: [&str; 4] = ["train", "llc --shard 0/1", "twins", "sample --shard 0/1"];
const OTHER_NETWORKS: [&str; 6] = [
    "5,3,7",
    "13,11 --set network.bias=false",
    "8,8 --set network.activation=tanh",
    "5,3 --set network.activation=gelu --data iris3",
    "8,8 --data sine --set data.noise=1",
    "none --data linear",
];

#[test]
fn every_instruction_set_gives_the_same_bits() {
    // The portable code is very slow on x86, so here it gets only the stages of one small network.
    assert_same_bits(&["3"], &STAGES[..3], |_| true);
    assert_same_bits(&["8,8"], &WHOLE_STUDY, |set| set != "portable");
    assert_same_bits(&OTHER_NETWORKS, &STAGES, |set| set != "portable");
}

#[test]
#[ignore = "slow"]
fn the_portable_code_gives_the_same_bits_on_every_kind_of_network() {
    assert_same_bits(&["8,8"], &WHOLE_STUDY, |_| true);
    assert_same_bits(&OTHER_NETWORKS, &STAGES, |_| true);
}

#[test]
fn more_epochs_carry_a_run_on_to_the_same_bits() {
    let lab = Lab::new();
    for (index, setting) in
        ["momentum=0", "momentum=0.5", "optimizer=adam", "sampling=replace", "temperature=0.01"].iter().enumerate()
    {
        let flags = format!("--config small.toml --set sgd.{setting}");
        lab.run(&format!("train whole{index} {flags} --epochs 70"));
        lab.run(&format!("train parts{index} {flags} --epochs 13 --seeds 20"));
        lab.run(&format!("train parts{index} --epochs 70 --seeds 40"));
        lab.assert_same_results(&format!("whole{index}"), &format!("parts{index}"));
        assert!(lab.weights(&format!("whole{index}")) == lab.weights(&format!("parts{index}")));
    }
    lab.refuses(2, "train parts0 --epochs 13", "sgd.epochs = 70, not 13");
}

#[test]
fn the_engines_agree_to_rounding_and_are_never_mixed() {
    let lab = Lab::new();
    lab.run("train simd --config small.toml --epochs 5");
    let said = lab.run("train candle --config small.toml --epochs 5 --engine candle").err;
    assert!(said.lines().next().unwrap().contains("--profile optimised"), "{said}");
    let [simd, candle] = ["simd", "candle"].map(|run| lab.numbers(&format!("{run}/solutions.csv"), "loss"));
    assert!(simd.iter().zip(candle).all(|(simd, candle)| (simd - candle).abs() < 1e-4));
    lab.refuses(2, "train simd --seeds 60 --engine candle", "cannot be mixed");
    lab.refuses(2, "merge simd candle", "cannot be mixed");
}

#[test]
fn diverged_seeds_are_counted_and_shown() {
    let lab = Lab::new();
    let summary = lab.json("train some --config small.toml --lr 1e8");
    let diverged = lab.column("some/solutions.csv", "status").iter().filter(|status| *status == "diverged").count();
    assert!((1..40).contains(&diverged), "{diverged}");
    assert!(
        summary["sgd"]["diverged"] == diverged && summary["sgd"]["loss"].is_f64() && warns(&summary, "seeds_diverged")
    );
    assert!(
        warns(&summary, "seeds_at_chance") && !warns(&lab.json("train fine --config small.toml"), "seeds_at_chance")
    );
    assert_has(&lab.run("train some").err, &format!("{diverged} of 40 seeds diverged"));
}

#[test]
fn if_all_seeds_diverge_a_lower_rate_is_suggested_and_then_accepted() {
    let lab = Lab::new();
    let said = lab.exits(2, "study run --config small.toml --lr 1e30 --set sgd.weight_decay=1");
    assert_has(&said.err, "all 40 seeds diverged at sgd.lr = 1e30. Try a lower sgd.lr");
    assert_eq!(lab.json("train run --lr 0.01")["sgd"]["diverged"], 0);
}

#[test]
fn an_odd_n_gives_the_spare_point_to_class_one() {
    let lab = Lab::new();
    lab.run("train run --config small.toml --set data.n=7 --set data.noise=0");
    assert_eq!(lab.column("run/data.csv", "label").concat(), "0001111");
    assert_eq!(
        lab.numbers("run/data.csv", "x2").iter().map(|y| (y * 100.0).round()).collect::<Vec<_>>(),
        [0.0, 100.0, 0.0, 50.0, -37.0, -37.0, 50.0]
    );
}

#[test]
fn a_run_with_a_schedule_cannot_be_extended_can_be_replayed_and_says_which_rate_its_d_has() {
    let lab = Lab::new();
    let said = lab.run("study run --config small.toml --set sgd.schedule=cosine --full");
    assert!(said.out.split_whitespace().collect::<Vec<_>>().join(" ").contains("first learning rate, 0.05"));
    assert!(lab.read("run/report.html").contains("0.05 with cosine decay"));
    lab.refuses(2, "train run --epochs 150", "sgd.schedule spans all the epochs");
    lab.refuses(2, "train run --epochs 50", "sgd.schedule spans all the epochs");
    lab.refuses(2, "train run --set sgd.schedule=linear", "sgd.schedule = cosine");
    lab.run("train run --seeds 44");
    // This trains again with stops on the way, and fails unless it ends at the stored weights.
    lab.run("history run --checkpoints 3 --seeds-per-cluster 1");
}

#[test]
fn flipped_labels_are_an_exact_share_of_the_training_rows_alone() {
    let lab = Lab::new();
    for (run, data) in
        [("moons", "--set data.n=150"), ("iris", "--data iris3"), ("own", "--data moons.csv --set data.test=0.2")]
    {
        let [clean, some, more] = [0.0, 0.1, 0.3].map(|share| {
            lab.run(&format!("train {run}{share} {data} --seeds 1 --epochs 1 --set data.flip={share}"));
            // A later command reads the same labels again.
            lab.run(&format!("train {run}{share} --seeds 2"));
            lab.column(&format!("{run}{share}/data.csv"), "label")
        });
        let changed = |labels: &[String]| Vec::from_iter((0..clean.len()).filter(|&row| labels[row] != clean[row]));
        assert_eq!(changed(&some).len(), (0.1 * clean.len() as f64).round() as usize);
        assert!(
            changed(&more).len() > 2 * changed(&some).len() && changed(&some).iter().all(|&row| more[row] == some[row])
        );
    }
    assert_eq!(lab.read("own0/test.csv"), lab.read("own0.3/test.csv"));
    lab.refuses(2, "train moons0 --set data.flip=0.1", "use a new folder");
    lab.refuses(2, "train sine --data sine --set data.flip=0.1", "is for classes");
    lab.refuses(2, "train all --set data.flip=10", "share from 0");
}

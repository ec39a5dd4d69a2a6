use crate::support::{Lab, Number, assert_has, assert_near, flags_in, table, warns, wobble};

#[test]
fn iris_runs_the_whole_study() {
    assert_runs_the_whole_study("iris", "100 rows, 4 features", 0.9);
}

#[test]
#[ignore = "slow"]
fn wine_runs_the_whole_study() {
    assert_runs_the_whole_study("wine", "1599 rows, 11 features", 0.7);
}

fn assert_runs_the_whole_study(data: &str, as_read: &str, least_accuracy: f64) {
    let lab = Lab::new();
    assert_has(&lab.run(&format!("study run --config small.toml --data {data} --epochs 30")).err, as_read);
    let summary = lab.summary("run");
    assert!(summary["sgd"]["accuracy"].number() > least_accuracy && summary["divergences"][0]["kl"].is_f64());
    assert!(!summary["warnings"].to_string().contains("data.standardize"));
}

#[test]
fn a_spreadsheets_export_gives_the_same_run_as_a_clean_table() {
    let lab = Lab::new();
    let rows = lab
        .read("tiny.csv")
        .replace(',', ";")
        .replace('.', ",")
        .replace("\r\n", "\n")
        .replace(";0\n", ";No\n")
        .replace(";1\n", ";YES\n");
    let saved = format!("\u{feff}Moons;;\n\n{rows};;\n").replace('\n', "\r\n");
    lab.write("excel.csv", &saved);
    lab.write("unicode.txt", saved.replace(';', "\t").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    lab.run("train clean --config small.toml --data tiny.csv");
    for (run, file) in [("a", "excel.csv"), ("b", "unicode.txt")] {
        assert_has(&lab.run(&format!("train {run} --config small.toml --data {file}")).err, "20 rows, 2 features");
        lab.assert_same_results("clean", run);
    }
}

fn patients(lab: &Lab) {
    let row = |i: u32| {
        let (age, salary) = (wobble(i), wobble(100 + i));
        format!(
            "Person{i},{},{},{}",
            50.0 + 12.0 * age,
            40_000.0 + 9000.0 * salary,
            ["neg", "pos"][usize::from(age + wobble(200 + i) > 0.0)]
        )
    };
    lab.write("patients.csv", table("name,age,salary,hiv", 40, row));
}

#[test]
fn a_table_far_from_unit_scale_is_standardized_and_stays_so() {
    let lab = Lab::new();
    patients(&lab);
    let flags = "--sampler smc --config small.toml --data patients.csv --set data.drop=name";
    assert_has(&lab.run(&format!("sample run {flags}")).err, "standardized, since `salary` is far from unit scale");
    lab.run(&format!("sample stated {flags} --set data.standardize=true"));
    lab.assert_same_results("run", "stated");
    assert_has(
        &lab.read("run/config.toml"),
        "[chosen.data]\nstandardize = true\nlabel = \"hiv\"\ntask = \"classification\"",
    );
    assert!(!lab.read("stated/config.toml").contains("[chosen.data]\nstandardize"));

    // A prior could be meant for either scale, until the run has one.
    for stated in ["prior.sigma=2", "prior.sigma=1"] {
        lab.refuses(2, &format!("sample new {flags} --set {stated}"), "--set data.standardize=true if");
    }
    lab.run(&format!("sample run {flags} --set prior.sigma=2"));
    lab.run("sample copy --sampler smc --config run/config.toml");
    lab.assert_same_results("run", "copy");
    assert_eq!(lab.read("run/data.csv"), lab.read("stated/data.csv"));
    // Another table is another choice.
    for line in [
        "sample run --sampler smc",
        "sample tiny --sampler smc --config copy/config.toml --set data.standardize= --set data.task=",
    ] {
        let said = lab.run(&format!("{line} --data tiny.csv --set data.drop= --set data.label=")).err;
        assert!(!said.contains("standardized"), "{said}");
    }
    lab.write("typed/config.toml", format!("data = {{ source = {:?}, drop = \"name\" }}", lab.path("patients.csv")));
    let sweep = "sweep all --only smc --grid network.hidden=none --data patients.csv --set data.drop=name";
    for line in ["train typed --seeds 1", sweep] {
        assert_has(&lab.run(line).err, "; standardized, since");
    }
    let raw = lab.json("train raw --config small.toml --data patients.csv --set data.drop=name --set data.standardize=false --lr 1e-12");
    assert!(warns(&raw, "feature_scale"));
}

#[test]
fn the_runs_own_rows_are_not_standardized_twice() {
    let lab = Lab::new();
    patients(&lab);
    lab.run("sample run --sampler smc --config small.toml --data patients.csv --set data.drop=name");
    lab.run("predict run patients.csv out.csv");
    let right = lab.numbers("out.csv", "smc_p_pos");
    lab.write("three.csv", lab.read("run/data.csv").lines().take(4).collect::<Vec<_>>().join("\n"));
    lab.run("predict run three.csv out.csv");
    assert_eq!(lab.numbers("out.csv", "smc_p_pos"), right[..3]);

    let [age, salary] = ["age", "salary"].map(|name| lab.numbers("three.csv", name)[0]);
    lab.write("rounded.csv", format!("age,salary\n{age:.3},{salary:.3}\n"));
    lab.refuses(2, "predict run rounded.csv out.csv", "--units standardized");
    lab.run("predict run rounded.csv out.csv --units standardized");
    assert_near(&lab.numbers("out.csv", "smc_p_pos")[0].into(), right[0], 1e-2);
    lab.write("far.csv", "age,salary\n150,900000\n");
    lab.run("predict run far.csv out.csv");
}

#[test]
fn a_truncated_data_file_is_reported_and_restored_and_an_edited_one_is_left() {
    let lab = Lab::new();
    for (run, data) in [("own", "tiny.csv --set data.test=0.2"), ("moons", "moons")] {
        lab.run(&format!("train {run} --config small.toml --data {data}"));
        for file in [format!("{run}/data.csv"), format!("{run}/test.csv")] {
            let whole = lab.read(&file);
            lab.write(&file, &whole[..whole.len() / 2]);
            assert!(warns(&lab.json(&format!("status {run}")), "data_file_altered"));
            assert_has(&lab.run(&format!("train {run}")).err, "was truncated, and is restored");
            assert_eq!(lab.read(&file), whole);
            lab.write(&file, "my own notes");
            assert!(
                warns(&lab.json(&format!("train {run}")), "data_file_altered") && lab.read(&file) == "my own notes"
            );
            lab.write(&file, whole);
        }
    }
}

#[test]
fn a_columns_name_stays_text() {
    let lab = Lab::with_figures();
    let body = lab.read("tiny.csv").split_once('\n').unwrap().1.to_owned();
    lab.write("names.csv", format!("<script>alert(1)</script>,=1+1,label\n{body}"));
    lab.run("study run --config small.toml --data names.csv");
    for file in ["run/report.html", "run/plots/clusters.svg"] {
        assert!(lab.read(file).contains("alert(1)") && !lab.read(file).contains("<script>alert"), "{file}");
    }
    assert_has(&lab.read("run/data.csv"), ",'=1+1,");
}

#[test]
fn smooth_activations_and_many_classes_go_through_every_stage() {
    let lab = Lab::new();
    let row = |i: i32| {
        format!("{},{},k{:02}\n", f64::from(i % 4) - 1.5 + 0.1 * f64::from(i).sin(), f64::from(i / 4 % 4) - 1.5, i % 16)
    };
    lab.write("sixteen.csv", "u,v,y\n".to_owned() + &(0..64).map(row).collect::<String>());
    for (run, data, activation) in [("a", "iris3", "tanh"), ("b", "xor", "gelu"), ("c", "sixteen.csv", "relu")] {
        let flags = format!("--config small.toml --data {data} --hidden 8 --set network.activation={activation}");
        let summary = lab.json(&format!("study {run} {flags} --lr 0.2"));
        assert!(
            summary["sgd"]["accuracy"].number() > 0.9 && summary["predictive"]["sgd"]["accuracy"].number() > 0.9,
            "{data}"
        );
        assert!(
            summary["divergences"][0]["kl"].is_f64() && summary["twins"]["noiseless"]["memory"]["function"].is_f64()
        );
        assert_eq!(summary["answers"]["posterior"]["answer"], "no", "{data}");
        assert_eq!(lab.read(&format!("{run}/report.html")).contains("units only, since"), activation != "relu");
        lab.run(&format!("export {run} out.safetensors"));
        assert_eq!(lab.json(&format!("import {run}2 out.safetensors {flags}"))["sgd"], summary["sgd"]);
    }
    lab.refuses(2, "train e --data circle", "moons, circles, spirals, xor, sine, linear, iris, iris3, wine");
}

#[test]
fn a_test_set_is_held_out_or_read_and_standardised_by_the_training_rows_alone() {
    let lab = Lab::new();
    let flags = "--config small.toml --set data.standardize=true";
    let said = lab.run(&format!("train share {flags} --data moons.csv --set data.test=0.25"));
    assert_has(&said.err, "384 rows, 2 features");
    assert_has(&said.err, "`0` (192), `1` (192); 128 test rows");
    let name = lab.read("share/data.csv").split(',').next().unwrap().to_owned();
    assert!(lab.numbers("share/data.csv", &name).iter().sum::<f64>().abs() < 1e-3);

    // Rows that are given twice over have the training loss, but only on the training rows' scale.
    lab.write("a.csv", "u,v,y\n1,5,no\n2,3,yes\n9,4,yes\n");
    lab.write("b.csv", "v,u,y\n5,1,NO\n3,2,yes\n4,9,yes\n5,1,no\n4,9,yes\n3,2,yes\n");
    let sgd = lab.json(&format!("train second {flags} --data a.csv --set data.test=b.csv"))["sgd"].take();
    assert_near(&sgd["test_loss"], sgd["loss"].number(), 1e-6);
    std::fs::remove_file(lab.path("b.csv")).unwrap();
    lab.run("train second --seeds 41");
    lab.write("b.csv", "u,v,y\n1,5,maybe\n");
    lab.refuses(2, &format!("train third {flags} --data a.csv --set data.test=b.csv"), "the class `maybe`");
}

#[test]
fn a_column_with_a_large_offset_survives_standardising_and_is_predicted_from() {
    let lab = Lab::new();
    let row = |i: i64| {
        format!("{},{},{}\n", 1_700_000_000_000 + i * i, (i as f64).sin(), if i < 20 { "early" } else { "late" })
    };
    lab.write("times.csv", "t,u,y\n".to_owned() + &(0..40).map(row).collect::<String>());
    lab.run("study run --config small.toml --data times.csv --set data.standardize=true");
    let t = lab.numbers("run/data.csv", "t");
    assert!((t.iter().map(|t| t * t).sum::<f64>() / 40.0 - 1.0).abs() < 1e-6 && t.is_sorted_by(|a, b| a < b));

    lab.write("points.csv", "note;U;t\nfirst;0,5;1700000000001\nlast;0,5;1700000001500\n");
    lab.run("predict run points.csv out.csv");
    assert!(
        lab.column("out.csv", "sgd_class") == ["early", "late"]
            && lab.column("out.csv", "smc_class") == ["early", "late"]
    );
    // On the training rows the predictions give the log loss that the summary has.
    lab.run("predict run times.csv out.csv");
    let loss = |(row, late): (usize, f64)| -(if row < 20 { 1.0 - late } else { late }).ln() / 40.0;
    let expected = lab.numbers("out.csv", "smc_p_late").into_iter().enumerate().map(loss).sum();
    assert_near(&lab.json("compare run")["predictive"]["smc"]["log_loss"], expected, 1e-9);
    lab.write("points.csv", "t,w\n1,2\n");
    lab.refuses(2, "predict run points.csv out.csv", "the run's features (t, u)");
    lab.refuses(2, "predict run times.csv times.csv", "another file");
}

#[test]
fn nothing_is_learned_from_a_row_counter() {
    let lab = Lab::new();
    let rows = |header| table(header, 60, |i| format!("{i},{},{},{}", wobble(i), wobble(100 + i), i / 30));
    let flags = "--config small.toml --data rows.csv --set data.test=0.33 --hidden 4";
    lab.write("rows.csv", rows("id,a,b,sick"));
    assert_has(&lab.run(&format!("sample named --sampler smc {flags}")).err, "columns left out: id");
    assert!(lab.json("compare named")["predictive"]["smc"]["log_loss"].number() > 0.6);
    lab.write("rows.csv", rows("n,a,b,sick"));
    let said = lab.refuses(2, &format!("train run {flags}"), "column `n` may only number the rows");
    assert_has(&lab.run(&format!("train run {flags} {}", flags_in(&said, "leave it out with"))).err, "2 features");
}

#[test]
fn networks_that_a_raw_scale_has_killed_are_said_to_have_learned_nothing() {
    let lab = Lab::new();
    let row = |i: i64| format!("{},{},{}\n", 100_000_000 + i * i * 7919 % 800_000 * 1000, (i as f64).sin(), i % 2);
    lab.write("large.csv", "size,u,y\n".to_owned() + &(0..60).map(row).collect::<String>());
    let flags = "--seeds 16 --set smc.budget=0.001 --set sgld.draws=4 --set data.standardize=false";
    let said = lab.exits(2, &format!("study run --data large.csv {flags}")).err;
    assert!(said.find("feature_scale") < said.find("train "), "{said}");
    assert_has(&said, "error: the networks have learned nothing");
}

#[test]
fn bytes_that_are_not_text_are_refused_in_a_label_and_harmless_in_a_name() {
    let lab = Lab::new();
    lab.write("labels.csv", b"a,y\n1,\xe4\xe0\n2,\xea\xe8\xf2\n3,\xea\xee\xf2\n");
    lab.refuses(2, "train run --data labels.csv", "save it as UTF-8");
    lab.write("name.csv", b"caf\xe9,y\n1,no\n2,yes\n3,yes\n");
    lab.run("train run --config small.toml --data name.csv");
}

//! A warning names the right cause, and its command works.

use crate::support::{Lab, advice, assert_has, warns};

#[test]
fn spoilt_training_is_blamed_on_the_setting_that_spoilt_it() {
    let lab = Lab::new();
    for (run, setting) in
        ["sgd.temperature=1000", "network.init_scale=1e6", "network.init_scale=1e30", "sgd.weight_decay=10"]
            .iter()
            .enumerate()
    {
        let said = lab.command(&format!("train {run} --config small.toml --set {setting}")).output().unwrap().stderr;
        let (said, key) = (String::from_utf8(said).unwrap(), setting.split('=').next().unwrap());
        assert!(!said.contains("lower sgd.lr") && !said.contains("--lr"), "{said}");
        let mended = lab.json(&advice(&said, &format!("--set '{key}=").replace('\'', "")));
        assert!(mended["sgd"]["accuracy"].as_f64() > Some(0.8), "{setting}");
    }
}

/// Two classes that a threshold parts, with these labels in turn.
fn table(lab: &Lab, labels: &[&str]) {
    let row = |i: usize| {
        format!("{},{},{}\n", (i % 2) as f64 * 2.0 - 1.0 + i as f64 / 100.0, i as f64 / 40.0, labels[i % labels.len()])
    };
    lab.write("table.csv", format!("a,b,y\n{}", (0..40).map(row).collect::<String>()));
}

#[test]
fn an_import_with_its_classes_in_another_order_is_told_the_order() {
    let lab = Lab::new();
    table(&lab, &["benign", "Malignant"]);
    lab.run("train theirs --config small.toml --data table.csv --set data.classes=Malignant,benign");
    lab.run("export theirs nets.safetensors");
    let said = lab.run("import run nets.safetensors --config small.toml --data table.csv").err;
    assert_has(&said, "`benign` (20), `Malignant` (20)");
    let mended = lab.json(&advice(&said, "[class_order]"));
    assert!(mended["sgd"]["accuracy"].as_f64() > Some(0.95) && !warns(&mended, "class_order"));
    assert_eq!(lab.json(&advice(&said, "its activation"))["sgd"]["seeds"], 40);
    lab.run("study run");
    assert_has(&lab.read("run/plots/clusters.svg"), "Malignant");
}

#[test]
fn labels_that_were_merged_are_named_and_can_be_parted() {
    let lab = Lab::new();
    table(&lab, &["Co", "Ni", "CO", "Ni"]);
    let said = lab.run("train run --config small.toml --data table.csv").err;
    assert_has(&said, "merged: `Co` with `CO`");
    assert_has(&lab.run(&advice(&said, "[merged_labels]")).err, "`Co` (10), `CO` (10), `Ni` (20)");
}

#[test]
fn a_name_cannot_steer_the_terminal_and_advice_about_it_still_works() {
    let lab = Lab::new();
    let rows: String = (0..12).map(|i| format!("{i},{},{}\n", i * i % 7, i % 2)).collect();
    lab.write("table.csv", format!("i\u{1b}[2Jd,b\u{ffff},y\n{rows}"));
    let said = lab.run("study run --config small.toml --data table.csv");
    assert!(
        !said.err.contains('\u{1b}')
            && !said.out.contains('\u{1b}')
            && !lab.read("run/plots/clusters.svg").contains(['\u{1b}', '\u{ffff}'])
    );
    let mut shell = std::process::Command::new("sh");
    let line = format!("\"$0\" {} >/dev/null", advice(&said.err, "[row_counter]"));
    shell.args(["-c", &line, env!("CARGO_BIN_EXE_moonbayes")]).current_dir(lab.path("")).env("MOONBAYES_DRAFT", "1");
    if cfg!(unix) {
        assert_has(&crate::support::finish(&mut shell, 0).err, "1 feature (");
    }
}

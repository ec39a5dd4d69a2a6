//! A warning names the right cause, and its command works.

use crate::support::{Lab, Number, advice, assert_has, flags_in};

#[test]
fn spoilt_training_is_blamed_on_the_setting_that_spoilt_it() {
    let lab = Lab::new();
    let cases = [
        ("sgd.temperature=1000", 0),
        ("network.init_scale=1e6", 0),
        ("network.init_scale=1e30", 2),
        ("sgd.weight_decay=10", 0),
    ];
    for (run, (setting, status)) in cases.into_iter().enumerate() {
        let said = lab.exits(status, &format!("train {run} --config small.toml --set {setting}")).err;
        let key = setting.split('=').next().unwrap();
        assert!(!said.contains("lower sgd.lr") && !said.contains("--lr"), "{said}");
        let mended = lab.json(&advice(&said, &format!("--set '{key}=").replace('\'', "")));
        assert!(mended["sgd"]["accuracy"].number() > 0.8, "{setting}");
    }
}

#[test]
fn an_import_says_how_to_read_it_with_another_activation() {
    let lab = Lab::new();
    let said = lab.run("import run networks.safetensors --data moons.csv").err;
    assert_eq!(lab.json(&advice(&said, "its activation"))["sgd"]["seeds"], 16);
    assert_has(&lab.read("run-activation-tanh/config.toml"), "tanh");
}

#[test]
fn a_name_cannot_steer_the_terminal_and_advice_about_it_still_works() {
    let lab = Lab::with_figures();
    let rows: String = (0..12).map(|i| format!("{i},{},{}\n", i * i % 7, i % 2)).collect();
    lab.write("table.csv", format!("i\u{1b}[2J,b\u{ffff},y\n{rows}"));
    let asked = lab.refuses(2, "study run --data table.csv", "may only number the rows");
    let said = lab.run("study run --config small.toml --data table.csv --set data.keep=1");
    assert!(
        !(asked.clone() + &said.err).contains('\u{1b}')
            && !said.out.contains('\u{1b}')
            && !lab.read("run/plots/clusters.svg").contains(['\u{1b}', '\u{ffff}'])
    );
    let mut shell = std::process::Command::new("sh");
    let line = format!("\"$0\" train other --seeds 1 --data table.csv {}", flags_in(&asked, "leave it out with"));
    lab.prepare(&mut shell).args(["-c", &line, env!("CARGO_BIN_EXE_moonbayes")]);
    if cfg!(unix) {
        assert_has(&crate::support::finish(&mut shell, 0).err, "1 feature (");
    }
}

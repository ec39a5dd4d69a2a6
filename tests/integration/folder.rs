//! A folder knows what it holds: no work is lost, and no file is out of date.

use std::fs;

use crate::support::{Lab, advice, assert_has, warns};

#[test]
fn more_epochs_and_more_seeds_at_once_keep_the_default_seeds() {
    let lab = Lab::new();
    lab.run("train run --epochs 2");
    assert_eq!(lab.json("train run --epochs 3 --seeds 500..510")["sgd"]["seeds"], 510);
    // Until a seed is trained, the default asks for nothing.
    lab.run("sample other --sampler smc --set data.n=8 --set smc.particles=8");
    assert_eq!(lab.json("train other --seeds 7")["sgd"]["seeds"], 7);
}

#[test]
fn every_derived_file_is_current_or_gone_and_no_other_is_touched() {
    let lab = Lab::with_everything();
    lab.small_study("run");
    lab.run("llc run --calibrate");
    lab.run("lemma run --members 1 --length 20");
    let theirs = ["plots/mine.png", "tables/notes.csv", "notes.txt"];
    theirs.iter().for_each(|name| lab.write(&format!("run/{name}"), "mine"));
    let present = |part: &str| lab.files("run").keys().filter(|name| name.contains(part)).count();
    lab.run("compare run --xi 0.5");
    assert_eq!(["table2", "choices", "calibration", "lemma"].map(present), [4, 5, 7, 7]);
    lab.run("report run --set prior.sigma=0.5");
    assert_eq!(["table2", "choices", "calibration", "lemma"].map(present), [0, 0, 7, 0]);
    lab.run("llc run --set llc.localization=50 --shard 0/2");
    assert_eq!(["calibration", "report", "summary", "plots/fig"].map(present), [0; 4]);
    assert!(theirs.iter().all(|name| lab.read(&format!("run/{name}")) == "mine"));
}

#[test]
fn imports_at_once_are_all_kept() {
    let lab = Lab::new();
    for index in 0..3 {
        lab.run(&format!("train from{index} --config small.toml --seeds 8 --lr 0.0{}", index + 1));
        lab.run(&format!("export from{index} {index}.safetensors"));
    }
    for run in 0..5 {
        lab.together((0..3).map(|index| format!("import run{run} {index}.safetensors --config small.toml")));
        assert_eq!(lab.column(&format!("run{run}/solutions.csv"), "seed").len(), 24);
    }
}

#[test]
fn of_two_commands_with_different_settings_on_one_new_folder_one_is_refused() {
    let lab = Lab::new();
    for run in 0..8 {
        let start = |rate| lab.command(&format!("train run{run} --config small.toml --lr {rate}")).spawn().unwrap();
        let codes = [0.01, 0.02].map(start).map(|child| child.wait_with_output().unwrap().status.code().unwrap());
        assert!(codes == [0, 2] || codes == [2, 0], "{codes:?}");
        assert_has(&lab.read(&format!("run{run}/config.toml")), if codes[0] == 0 { "lr = 0.01" } else { "lr = 0.02" });
        assert_eq!(fs::read_dir(lab.path(&format!("run{run}/store/sgd"))).unwrap().count(), 1);
    }
}

#[test]
fn imported_networks_that_are_gone_are_never_trained_afresh_and_can_be_imported_again() {
    let lab = Lab::new();
    lab.run("import run networks.safetensors");
    let before = lab.read("run/solutions.csv");
    fs::remove_dir_all(lab.path("run/store/sgd")).unwrap();
    // The first release kept no contents.json.
    for _ in 0..2 {
        for line in ["study run", "train run", "compare run", "export run out.safetensors"] {
            lab.refuses(2, line, "16 imported networks are gone");
        }
        assert_has(&lab.run("status run").out, "are gone");
        let _ = fs::remove_file(lab.path("run/store/contents.json"));
    }
    lab.run("import run networks.safetensors");
    assert_eq!(lab.read("run/solutions.csv"), before);
}

#[test]
fn a_run_lives_on_its_own_copy_of_a_table_wherever_it_is_moved() {
    let lab = Lab::new();
    let flags = "--config small.toml --data tiny.csv --set data.standardize=true";
    lab.run(&format!("study whole {flags}"));
    lab.run(&format!("train run {flags}"));
    lab.write("tiny.csv", lab.read("tiny.csv") + "0.5,0.5,1\n");
    lab.refuses(2, "study run --data tiny.csv", "other data");
    fs::rename(lab.path("run"), lab.path("moved")).unwrap();
    for line in ["status moved", "export moved out.safetensors", "report moved", "study moved"] {
        lab.run(line);
    }
    lab.assert_same_results("whole", "moved");
    fs::remove_file(lab.path("tiny.csv")).unwrap();
    lab.run("study moved --seeds 41");
}

#[test]
fn a_users_own_data_csv_survives_in_a_copy_of_the_folder() {
    let lab = Lab::new();
    let table = lab.read("tiny.csv").replace(',', ";");
    lab.write("run/config.toml", format!("format = 1\n{}", lab.read("small.toml")));
    lab.write("run/data.csv", &table);
    lab.run("train run --data run/data.csv --set data.standardize=true");
    lab.files("run").iter().for_each(|(name, bytes)| lab.write(&format!("copy/{name}"), bytes));
    lab.run("study copy");
    assert!(lab.read("copy/data.csv") == table && lab.read("run/data.csv") == table);
}

#[test]
fn export_says_when_it_replaces_a_file() {
    let lab = Lab::new();
    lab.run("train run --config small.toml");
    assert!(!lab.run("export run out.safetensors").out.contains("replacing"));
    assert_has(&lab.run("export run out.safetensors").out, "replacing the file that was there");
}

#[test]
fn moving_masses_are_seen_one_epoch_after_a_snapshot() {
    let lab = Lab::new();
    for epochs in [128, 129] {
        lab.run(&format!("train run --epochs {epochs}"));
        lab.run("report run");
        assert!(warns(&lab.summary("run"), "masses_moving"), "{epochs}");
    }
}

#[test]
fn only_the_memory_that_a_command_needs_can_refuse_it() {
    let lab = Lab::new();
    lab.run("train run --hidden 400,400 --seeds 1 --epochs 1");
    lab.run("status run");
    lab.refuses(2, "study run", "the limit is 8 GB");
}

#[test]
fn the_advice_for_diverged_seeds_can_be_followed() {
    let lab = Lab::new();
    let some = lab.run("train some --config small.toml --lr 1e8").err;
    assert_eq!(lab.json(&advice(&some, "seeds diverged"))["sgd"]["diverged"], 0);
    let all = lab.exits(2, "study all --config small.toml --lr 1e30 --set sgd.weight_decay=0.001").err;
    assert_eq!(lab.json(&advice(&all, "error: all 40 seeds diverged"))["sgd"]["diverged"], 0);
}

#[test]
fn a_presets_seeds_do_not_stand_in_the_way_of_imported_networks() {
    let lab = Lab::new();
    lab.run("import run networks.safetensors --config quick");
    assert_eq!(lab.json("study run --config quick")["sgd"]["seeds"], 16);
}

#[test]
fn what_notebooks_and_file_systems_leave_does_not_make_a_folder_someone_elses() {
    let lab = Lab::new();
    lab.write("run/.ipynb_checkpoints/a.ipynb", "{}");
    fs::create_dir(lab.path("run/lost+found")).unwrap();
    lab.run("train run --config small.toml");
}

#[test]
fn without_clusters_all_else_is_still_reported() {
    let lab = Lab::new();
    let summary = lab.json("study run --config small.toml --seeds 2");
    assert!(warns(&summary, "no_clusters") && summary["masses"].is_null() && summary["smc"]["log_evidence"].is_f64());
    assert_has(&lab.read("run/report.html"), "more than the 2 distinct ");
}

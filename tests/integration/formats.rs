use serde_json::Value;

use crate::support::{Lab, files_under, in_tests};

/// Every key of `old` is in `new`, with the same value.
fn assert_kept(old: &Value, new: &Value, path: &str) {
    match old {
        Value::Object(keys) => keys.iter().for_each(|(key, old)| assert_kept(old, &new[key], &format!("{path}.{key}"))),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(i, old)| assert_kept(old, &new[i], &format!("{path}[{i}]")))
        }
        // Sentences may be reworded.
        Value::String(text) if text.ends_with('.') => assert!(new.is_string(), "{path}"),
        _ => assert_eq!(old, new, "{path}"),
    }
}

/// tests/format1 is frozen: never write it again.
#[test]
fn a_folder_of_format_one_opens_whole() {
    let (lab, frozen) = (Lab::new(), files_under(&in_tests("format1")));
    frozen.iter().for_each(|(name, bytes)| lab.write(&format!("run/{name}"), bytes));
    assert!(lab.run("study run").computed().is_empty());
    let files = lab.files("run");
    assert!(files["solutions.csv"] == frozen["solutions.csv"] && files["data.csv"] == frozen["data.csv"]);
    let [old, new] = [&frozen, &files].map(|files| serde_json::from_slice(&files["summary.json"]).unwrap());
    assert_kept(&old, &new, "");
}

/// If this fails, stored results can no longer be added to: raise the engine's numerics revision.
#[test]
fn todays_numerics_are_those_that_wrote_that_folder() {
    let (lab, frozen) = (Lab::new(), files_under(&in_tests("format1")));
    lab.write("run/config.toml", &frozen["config.toml"]);
    lab.run("study run");
    let files = lab.files("run");
    assert!(frozen.keys().filter(|name| name.ends_with(".safetensors")).all(|name| files.contains_key(name)));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let lab = Lab::new();
    lab.run("train run --config small.toml");
    lab.write("run/config.toml", lab.read("run/config.toml").replace("format = 1", "format = 2"));
    for line in ["study run", "status run", "merge other run", "export run out.safetensors"] {
        lab.refuses(2, line, "install a newer moonbayes");
    }
}

use crate::support::{Lab, assert_has, warns};

#[test]
fn the_built_in_tables_run_the_whole_study() {
    let lab = Lab::new();
    for (data, read, least_accuracy) in [("iris", "100 rows, 4 features", 0.9), ("wine", "1599 rows, 11 features", 0.7)]
    {
        assert_has(&lab.run(&format!("study {data} --config small.toml --data {data} --epochs 30")).err, read);
        let summary = lab.json(&format!("compare {data}"));
        assert!(
            summary["sgd"]["accuracy"].as_f64().unwrap() > least_accuracy && summary["divergences"][0]["kl"].is_f64()
        );
        assert!(!summary["warnings"].to_string().contains("data.standardize"));
    }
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

#[test]
fn features_far_from_unit_scale_get_a_warning_that_standardizing_clears() {
    let lab = Lab::new();
    lab.write("large.csv", "price,age,sold\n1000,2,0\n3000,1,1\n2500,3,1\n900,2,0\n");
    let raw = lab.json("train raw --config small.toml --data large.csv --lr 1e-8");
    assert_has(&raw["warnings"].to_string(), "data.standardize");
    let code = raw["warnings"][0]["code"].as_str().unwrap();
    assert!(!warns(&lab.json("train scaled --config small.toml --data large.csv --set data.standardize=true"), code));
}

#[test]
fn a_columns_name_stays_text() {
    let lab = Lab::new();
    let body = lab.read("tiny.csv").split_once('\n').unwrap().1.to_owned();
    lab.write("names.csv", format!("<script>alert(1)</script>,=1+1,label\n{body}"));
    lab.run("study run --config small.toml --data names.csv");
    for file in ["run/report.html", "run/plots/clusters.svg"] {
        assert!(lab.read(file).contains("alert(1)") && !lab.read(file).contains("<script>alert"), "{file}");
    }
    assert_has(&lab.read("run/data.csv"), ",'=1+1,");
}

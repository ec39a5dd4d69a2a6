//! Figures for a paper, and the data behind them.

use std::collections::BTreeSet;

use crate::support::{Lab, assert_has};

#[test]
fn a_figure_has_its_width_its_labels_and_its_font_in_each_format() {
    let lab = Lab::new();
    lab.small_study("one");
    lab.small_study("two");
    for which in ["fig3", "fig4a", "fig4b"] {
        lab.run(&format!("figure {which} one two -o out/{which}.svg --label 'a<b & η' --label second --width 5"));
        let svg = lab.read(&format!("out/{which}.svg"));
        ["width=\"5in\"", "a&lt;b &amp; η", "second"].into_iter().for_each(|part| assert_has(&svg, part));
    }
    lab.run("figure fig4b one two -o out/names.svg");
    assert_has(&lab.read("out/names.svg"), "two\n</text>");
    lab.run("figure fig3 one -o out/a.pdf");
    lab.run("figure fig4b one -o out/a.PNG --width 2.5");
    let files = lab.files("out");
    let pdf = String::from_utf8_lossy(&files["a.pdf"]);
    ["/MediaBox [0 0 234 ", "/FontFile2", "/ToUnicode"].into_iter().for_each(|part| assert_has(&pdf, part));
    assert_eq!(u32::from_be_bytes(files["a.PNG"][16..20].try_into().unwrap()), 1500);
}

#[test]
fn it_replaces_only_its_own_files_and_names_what_is_wrong() {
    let lab = Lab::new();
    lab.small_study("run");
    lab.run("figure fig3 run -o a.svg");
    assert_has(&lab.run("figure fig4a run -o a.svg").out, "replacing");
    lab.write("a.svg", "edited by hand");
    lab.refuses(2, "figure fig3 run -o a.svg", "--force");
    lab.refuses(2, "figure fig3 run -o run/plots/fig3.svg --force", "where a run keeps its own files");
    lab.refuses(2, "figure fig3 run -o a.jpg", "must end in .pdf, .svg or .png");
    lab.refuses(2, "figure fig3 run -o b.pdf --width 85", "in inches");
    lab.refuses(2, "figure fig3 run run -o b.pdf --label one", "one --label for each");
    lab.refuses(2, "figure fig3 run -o b.pdf --label 学習率", "write an SVG");
    lab.run("train bare --config small.toml --seeds 8");
    lab.refuses(2, "figure fig3 bare -o b.pdf", "moonbayes compare bare");
    assert!(lab.read("a.svg") == "edited by hand" && !lab.path("b.pdf").exists());
}

#[test]
fn the_keys_in_a_figures_csv_have_no_results_in_them() {
    let lab = Lab::with_figures();
    lab.small_study("run");
    let keys = |figure: &str| BTreeSet::from_iter(lab.column(&format!("run/plots/{figure}"), "series"));
    for figure in lab.files("run/plots").into_keys().filter(|name| name.ends_with(".csv")) {
        for key in keys(&figure) {
            assert!(key.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_'), "{figure}: {key}");
        }
    }
    assert!(["cluster", "shared", "uniform", "paper_xi"].iter().all(|key| keys("fig3.csv").contains(*key)));
    assert!(["sgd", "smc", "sgld"].iter().all(|key| keys("fig4b.csv").contains(*key)));
    assert!(keys("llc_and_mass.csv").contains("loss_and_llc"));
    assert!(lab.column("run/plots/fig4b.csv", "label").contains(&"untempered SGD".to_owned()));
}

#[test]
fn an_export_gives_each_networks_cluster_and_can_still_be_imported() {
    let lab = Lab::new();
    lab.small_study("run");
    let clusters = |what: &str| -> Vec<i64> {
        lab.run(&format!("export run nets.safetensors --what {what} --clusters"));
        let tensors = candle_core::safetensors::load(lab.path("nets.safetensors"), &candle_core::Device::Cpu).unwrap();
        assert_eq!(tensors["cluster"].dims()[0], tensors["0.bias"].dims()[0]);
        tensors["cluster"].to_vec1().unwrap()
    };
    let names = Vec::from_iter(clusters("sgd").into_iter().map(|cluster| format!("C{}", cluster + 1)));
    assert_eq!(lab.column("run/solutions.csv", "cluster"), names);
    assert!(BTreeSet::from_iter(clusters("smc")).len() > 1);
    lab.run("import again nets.safetensors --config small.toml");
}

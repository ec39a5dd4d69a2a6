//! A page may be sent on, so it has no paths and, unless asked, no rows of a user's table.

use crate::support::{Lab, table, wobble};

/// The files that a page contains or links to.
fn pages(lab: &Lab, folder: &str) -> Vec<(String, String)> {
    let is_shown = |name: &String| {
        !name.ends_with(".png")
            && ["report.html", "plots/", "tables/", "sweep.csv", "summary.json"].iter().any(|part| name.contains(part))
    };
    let files = lab.files(folder).into_iter().filter(|(name, _)| is_shown(name));
    files.map(|(name, bytes)| (name, String::from_utf8(bytes).unwrap())).collect()
}

#[test]
fn no_page_has_a_path() {
    let lab = Lab::with_figures();
    for name in ["one", "two"] {
        lab.write(&format!("secret/{name}.csv"), lab.read("tiny.csv"));
    }
    let [one, two, out] = ["secret/one.csv", "secret/two.csv", "out"]
        .map(|name| shlex::try_quote(lab.path(name).to_str().unwrap()).unwrap().into_owned());
    let flags = format!("--config small.toml --data {one} --set data.test={two}");
    lab.run(&format!("study {out}/study {flags}"));
    lab.run(&format!("export {out}/study secret/nets.safetensors"));
    lab.run(&format!("judge {out}/judge m=secret/nets.safetensors {flags}"));
    lab.run(&format!("sweep {out}/sweep --only smc --grid data.source={one},{two} {flags}"));
    lab.exits(1, &format!("sweep {out}/failed --grid sgd.lr=1e30 --set sgd.weight_decay=1 {flags}"));
    let root = lab.path("").components().next_back().unwrap().as_os_str().to_str().unwrap().to_owned();
    for (name, text) in pages(&lab, "out") {
        assert!(!text.contains(&root) && !text.contains("secret"), "{name}");
        assert!(!name.ends_with("report.html") || text.contains("one.csv") || text.contains("two.csv"), "{name}");
    }
    assert!(!String::from_utf8_lossy(&std::fs::read(lab.path("secret/nets.safetensors")).unwrap()).contains("secret"));
}

#[test]
fn a_tables_rows_are_drawn_only_on_request() {
    let lab = Lab::with_figures();
    let tables = [
        table("a,b,y", 30, |i| format!("{},{},{}", wobble(i), wobble(50 + i), u8::from(wobble(i) > 0.0))),
        table("a,y", 30, |i| format!("{},{}", wobble(i), wobble(i) + wobble(50 + i))),
        table("a,b,y", 30, |i| format!("{},{},{}", wobble(i), wobble(99 + i), wobble(i) + wobble(50 + i))),
    ];
    for (run, table) in tables.iter().enumerate() {
        lab.write("table.csv", table);
        lab.run(&format!("study {run} --config small.toml --data table.csv"));
        let marks = || {
            let rows = ["clusters", "predictions"].map(|figure| lab.read(&format!("{run}/plots/{figure}.csv")));
            let is_row = |line: &&str| line.contains(",point,") && !line.starts_with("the space");
            rows.map(|rows| rows.lines().filter(is_row).count())
        };
        // With two features a regression's fit is shown in groups of five, for each of two ensembles.
        assert_eq!(marks(), [0, if run == 2 { 2 * 30 / 5 } else { 0 }], "{run}");
        let said = lab.run(&format!("report {run} --set report.points=true"));
        assert!(marks().iter().all(|&marks| marks >= 30) && !said.err.contains("compare"), "{run}: {:?}", marks());
    }
}

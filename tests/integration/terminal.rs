use crate::support::{Lab, assert_has};

#[test]
fn piped_output_is_plain_and_results_are_apart_from_progress() {
    let lab = Lab::new();
    let said = lab.run("study --config small.toml");
    assert!(!(said.out.clone() + &said.err).contains(['\x1b', '\r']));
    for part in ["LLC at γ = 30", "d_s", "Table 2", "Verdict", "Wrote to runs/moons"] {
        assert_has(&said.out, part);
    }
    assert!(!said.out.contains("warning:") && said.err.contains("warning:"));
    assert!(lab.run("study --quiet").err.lines().all(|line| line.starts_with("warning:")));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let lab = Lab::new();
    for line in ["study --config small.toml", "completions bash", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert!(
            lab.command(line).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success(),
            "{line}"
        );
    }
}

#[test]
fn help_gives_the_defaults_and_completions_know_the_flags() {
    let lab = Lab::new();
    assert_has(&lab.run("train --help").out, "[default: 0.01]");
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&lab.run(&format!("completions {shell}")).out, "calibrate");
    }
}

use crate::support::{Lab, assert_has};

#[test]
fn piped_output_is_plain_and_results_are_apart_from_progress() {
    let lab = Lab::new();
    let said = lab.run("study --config small.toml --full");
    assert!(!(said.out.clone() + &said.err).contains(['\x1b', '\r']));
    for part in ["LLC at γ = 30", "spectral dimension", "Table 2", "Verdict", "Wrote to runs/moons"] {
        assert_has(&said.out, part);
    }
    assert!(!said.out.contains("warning:") && said.err.contains("warning:"));
    assert!(lab.run("study --quiet").err.lines().all(|line| line.starts_with("warning:")));
}

#[test]
fn a_study_prints_under_forty_lines_with_the_answers_first_and_advice_for_its_own_folder() {
    let lab = Lab::new();
    for (run, flags) in
        [("'my run'", ""), ("b", "--lr 1"), ("c", "--seeds 3 --set smc.replicates=1 --set llc.step=1e6")]
    {
        let said = lab.run(&format!("study {run} --config small.toml {flags}"));
        let all = said.err + &said.out;
        assert!(
            said.out.lines().count() <= 40
                && said.out.starts_with("Do SGD's solutions follow the posterior?")
                && all.contains("report.html"),
            "{all}"
        );
        let commands: Vec<&str> =
            all.split("moonbayes ").skip(1).map(|rest| rest.split(['`', '\n']).next().unwrap()).collect();
        assert!(
            commands.len() <= 3 && commands.iter().all(|command| command.contains(run.trim_matches('\''))),
            "{all}"
        );
        commands.iter().for_each(|command| drop(lab.run(command)));
    }
    lab.run("train other --config small.toml");
    assert_has(&lab.run("status other").out, "`moonbayes llc other`");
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

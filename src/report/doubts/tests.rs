//! The warnings that a quick run does not reach. The rest are tested through the command.

use moonbayes_core::stats::Interval;
use moonbayes_paper::cluster::Space;
use moonbayes_paper::questions::paper::verdict::{Grounds, Verdict};
use moonbayes_paper::tempering::{Candidate, Rule};

use super::*;
use crate::settings::Settings;

/// The doubts of a verdict on these grounds.
fn doubts(grounds: Option<Grounds>) -> Vec<Doubt> {
    let advisor = Advisor::new(&Settings::default());
    let verdict = Verdict::of(Rule::Density, |_| grounds.clone());
    verdict.reasons.iter().map(|reason| of_reason(reason, &advisor)).collect()
}

#[test]
fn each_ground_of_a_verdict_has_its_code_and_a_command_only_if_computing_helps() {
    let near = Grounds {
        candidate: Candidate::Density,
        total_variation: Interval(0.0, 0.05),
        coverage: 0.9,
        space: Space::Raw,
        split_half_ari: 0.95,
        shared_mass: 0.5,
        at_chance: 0.0,
        effective_size: 200.0,
        least_nd: 50.0,
        other_spaces: Vec::new(),
    };
    let within = |total_variation| Some(Grounds { total_variation, ..near.clone() });
    let opposed = vec![(Space::Function, 0.9, Interval(0.3, 0.5))];
    for (grounds, code, command) in [
        (None, "no_reference", Some("moonbayes study .")),
        (Some(near.clone()), "tv_below", None),
        (within(Interval(0.3, 0.5)), "tv_above", None),
        (within(Interval(0.05, 0.5)), "tv_straddles", Some("moonbayes study . --seeds 2000")),
        (within(Interval::UNDEFINED), "tv_undefined", None),
        (Some(Grounds { other_spaces: opposed, ..near.clone() }), "spaces_disagree", None),
    ] {
        let found = doubts(grounds);
        assert_eq!(Vec::from_iter(found.iter().map(|doubt| (doubt.code, doubt.command.as_deref()))), [(code, command)]);
    }
}

#[test]
fn an_overflow_names_its_rows() {
    let Warning { code, message } = overflow(&[2, 7]).warning();
    assert!(code == "overflow" && message.contains("left empty: 2"), "{message}");
}

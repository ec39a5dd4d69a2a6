//! The warnings that a quick run does not reach. The rest are tested through the command.

use moonbayes_core::stats::{Estimate, Interval};
use moonbayes_paper::analysis::balance::Balance;
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;
use moonbayes_paper::analysis::mass_comparison::audit::Variant;
use moonbayes_paper::analysis::mass_comparison::bootstrapped_fit::{Divergence, Unknown};
use moonbayes_paper::analysis::mass_comparison::cross_fit::HeldOutTest;
use moonbayes_paper::analysis::mass_comparison::verdict::{Caveat, Reason};
use moonbayes_paper::cluster::Space;
use moonbayes_paper::tempering::Candidate;

use super::*;
use crate::settings::{Change, Settings};

#[track_caller]
fn assert_gives(warning: Option<Warning>, code: &str, command: Option<&str>) {
    let warning = warning.expect(code);
    assert_eq!((&*warning.code, warning.fix.map(|fix| fix.to_string()).as_deref()), (code, command));
}

fn distance(low: f64, high: f64, margin_of_seeds: f64) -> Reason {
    let tv = Estimate::new(0.5 * (low + high), Interval(low, high));
    Reason::Distance(HeldOutTest { cells: 10, tv, margin: high - tv.value, margin_of_seeds, unknown: None })
}

/// The commands that are advised, one after the other, while this reason stays, and then the last advice.
fn followed(reason: &Reason) -> (Vec<String>, String) {
    let mut settings = Settings::default();
    let mut commands = Vec::new();
    loop {
        let mut advisor = Advisor::new(&settings);
        advisor.nbeta = 512.0;
        advisor.solutions = settings.sgd.seeds.len();
        let warning = verdict::judgement_reasons(&Judgement::undecided(reason.clone()), None, &advisor).remove(0);
        let Some(command) = &warning.fix else { return (commands, warning.advice()) };
        for (key, value) in command.settings() {
            settings.apply(&[Change::new(key, value)]).unwrap();
        }
        commands.push(command.to_string().strip_prefix("moonbayes study . ").unwrap().to_owned());
        assert!(commands.len() < 10, "{commands:?}");
    }
}

#[test]
fn advice_on_a_reason_that_never_goes_away_ends_in_nothing_would_help() {
    let cases: [(Reason, &[&str]); 9] = [
        (distance(0.05, 0.15, 0.05), &["--seeds 2000", "--seeds 8000"]),
        (distance(0.05, 0.15, 0.01), &["--seeds 2000 --set smc.replicates=16", "--seeds 8000 --set smc.replicates=64"]),
        (Reason::Unknown(Unknown::FewSolutions), &["--seeds 2000", "--seeds 8000"]),
        (
            Reason::Unknown(Unknown::FewDraws { nbeta: 1.0, mass: 1e-3 }),
            &["--set smc.replicates=16", "--set smc.replicates=64"],
        ),
        (Reason::Unknown(Unknown::FewDraws { nbeta: 1.0, mass: 1e-10 }), &[]),
        (Reason::Unknown(Unknown::NoDiffusion), &["--set tempering.diffusion=matched"]),
        (
            Reason::Unknown(Unknown::PastColdestRung { nbeta: 27_000.0, coldest: 512.0 }),
            &["--set tempering.diffusion=matched"],
        ),
        (Reason::Caveat(Caveat::OneCluster), &["-k 10"]),
        (Reason::Caveat(Caveat::LowCoverage { coverage: 0.02, space: Space::Units }), &[]),
    ];
    for (reason, expected) in cases {
        let (commands, advice) = followed(&reason);
        assert_eq!(commands, expected, "{reason:?}");
        assert!(advice.contains("Nothing would help"), "{advice}");
    }
}

#[test]
fn a_ladder_is_advised_as_far_as_a_near_diffusion_constant_and_a_decided_distance_needs_nothing() {
    let mut advisor = Advisor::new(&Settings::default());
    advisor.nbeta = 512.0;
    let warning = |reason| verdict::judgement_reasons(&Judgement::undecided(reason), None, &advisor).into_iter().next();
    let near = Unknown::PastColdestRung { nbeta: 1000.0, coldest: 512.0 };
    assert_gives(warning(Reason::Unknown(near)), "d_out_of_reach", Some("moonbayes study . --set smc.coldest=1500"));
    assert_gives(warning(Reason::NoReference), "no_reference", Some("moonbayes study ."));
    assert_gives(warning(distance(0.05, 0.15, 0.05)), "tv_straddles", Some("moonbayes study . --seeds 2000"));
    assert_gives(
        warning(Reason::Unknown(Unknown::OneReplicate)),
        "tv_undefined",
        Some("moonbayes study . --set smc.replicates=16"),
    );
    assert_gives(warning(distance(0.0, 0.05, 0.01)), "tv_below", None);
    assert_gives(warning(distance(0.3, 0.5, 0.01)), "tv_above", None);
}

#[test]
fn a_balance_is_doubted_only_if_it_is_well_outside_its_interval() {
    let warning = |smc: f64| {
        let balance = Balance { layer: 1, exact: 2.0, sgd: Estimate::UNDEFINED, smc: Estimate::normal(smc, 0.1) };
        posterior::balance_warning(&[balance], &Advisor::new(&Settings::default()))
    };
    assert_gives(warning(2.5), "smc_unbalanced", Some("moonbayes study . --set smc.effort=4"));
    assert_eq!(warning(2.3), None);
}

#[test]
fn only_a_stable_and_informative_space_speaks_against_an_agreement() {
    let warning = |space, split_half_ari, low| {
        let tv = Estimate::new(0.4, Interval(low, 0.5));
        let posterior = PosteriorKind::Smc;
        let candidate = Candidate::Integrated;
        let row = Divergence { posterior, candidate, kl: tv, js: tv, tv, wasserstein: tv, xi: 1.0, masses: Vec::new() };
        let [untempered, tempered, control] = [(); 3].map(|()| row.clone());
        let variant = Variant { space, k: 3, split_half_ari, coverage: 1.0, untempered, tempered, control };
        clusters::spaces_disagree(&[variant], 3)
    };
    assert_gives(warning(Space::Function, 0.9, 0.3), "spaces_disagree", None);
    assert_eq!(
        [warning(Space::Raw, 0.9, 0.3), warning(Space::Function, 0.5, 0.3), warning(Space::Function, 0.9, 0.05)],
        [None, None, None]
    );
}

#[test]
fn an_overflow_names_its_rows() {
    assert!(overflow(&[2, 7]).message.contains("left empty: 2, 7"));
    assert_gives(Some(overflow(&[2, 7])), "overflow", None);
}

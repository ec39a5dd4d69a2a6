use moonbayes_core::random::{Key, Stream};
use moonbayes_core::stats::distance::{jensen_shannon, kl, total_variation, wasserstein};
use moonbayes_core::stats::{Estimate, Interval, exps, log_normalize, logs, mean_of};

use super::audit::Identification;
use super::bootstrapped_fit::{BootstrappedFit, ClusteredSeeds, Unknown};
use super::cross_fit::HeldOutTest;
use super::holdout::{Halves, Holdout};
use super::ladder::Ladder;
use super::verdict::{Caveat, Outcome, Reason, VerdictInputs};
use crate::analysis::clusters::chains::Mixing;
use crate::analysis::clusters::posterior::{PosteriorKind, PosteriorMasses};
use crate::cluster::{Assignment, Space};
use crate::tempering::{Beta, Candidate, Choice, Member, Population, Rule, Spectral, Tempering};

const LOSSES: [f64; 3] = [0.1, 0.3, 0.2];

fn pick(masses: &[f64], stream: &mut Stream) -> usize {
    let mut rest = stream.uniform();
    masses
        .iter()
        .position(|mass| {
            rest -= mass;
            rest < 0.0
        })
        .unwrap_or(0)
}

/// Seeds that fall into clusters of fixed loss, with α = 1/3 so that D = 1/ξ.
fn seeds(masses: &[f64], count: usize, n: f64, stream: &mut Stream) -> Population {
    let member = |_| {
        let cluster = pick(masses, stream);
        Member { alpha: 1.0 / 3.0, llc: 1.0, ..Member::with_loss(cluster, LOSSES[cluster]) }
    };
    Population { members: (0..count).map(member).collect(), k: masses.len(), n, spectral: Spectral::Cluster }
}

fn fit_with_resamples(population: &Population, xi: Choice, resamples: u64) -> BootstrappedFit<'_> {
    BootstrappedFit::new(ClusteredSeeds::new(population, Tempering::by_xi(xi), None), &Candidate::ALL, resamples)
}

/// Groups of `independent` draws, each repeated as resampling or a slow chain would repeat it.
fn posterior(
    kind: PosteriorKind,
    masses: &[f64],
    groups: usize,
    independent: usize,
    stream: &mut Stream,
) -> PosteriorMasses {
    let mut group =
        |_| (0..independent).flat_map(|_| [Assignment { cluster: pick(masses, stream), covered: true }; 4]).collect();
    PosteriorMasses::new(kind, &(0..groups).map(&mut group).collect::<Vec<_>>(), masses.len())
}

/// The steady state exp(−L/D) at ξ, for those seeds.
fn steady(xi: f64) -> Vec<f64> {
    exps(&log_normalize(LOSSES.iter().map(|loss| -loss * xi).collect()))
}

#[test]
#[ignore = "slow"]
fn intervals_cover_a_known_truth_in_a_thousand_simulations() {
    let xi = 4.0;
    let n = 3.0;
    let p = steady(xi);
    let b = [0.2, 0.1, 0.7];
    let control = log_normalize((0..3).map(|c| p[c].ln() - n * LOSSES[c]).collect());
    let simulate = |run: u64| {
        let stream = &mut Key::new("coverage").with(run).stream();
        let population = seeds(&p, 300, n, stream);
        let bootstrapped_fit = fit_with_resamples(&population, Choice::Fit, 200);
        let smc = posterior(PosteriorKind::Smc, &b, 4, 64, stream);
        let stuck = posterior(PosteriorKind::Sgld, &b, 16, 1, stream);
        let mixing = posterior(PosteriorKind::Sgld, &b, 16, 20, stream);
        let same = posterior(PosteriorKind::Smc, &p, 4, 64, stream);
        let mut covered = vec![("xi".to_owned(), bootstrapped_fit.xi().best.interval.contains(xi))];
        for (name, masses, truth) in [
            ("sgd", bootstrapped_fit.distribution(Some(Candidate::Sgd)).masses, p.clone()),
            ("control", bootstrapped_fit.distribution(Some(Candidate::Reweighted)).masses, exps(&control)),
            ("smc", smc.estimates(), b.to_vec()),
            ("stuck sgld", stuck.estimates(), b.to_vec()),
            ("mixing sgld", mixing.estimates(), b.to_vec()),
        ] {
            covered.extend((0..3).map(|c| (format!("{name} mass {c}"), masses[c].interval.contains(truth[c]))));
        }
        for (name, posterior, b) in [("smc", &smc, logs(&b)), ("sgld", &mixing, logs(&b)), ("equal", &same, logs(&p))] {
            let row = bootstrapped_fit.against(posterior).divergence(Candidate::Sgd);
            let p = logs(&p);
            covered.extend([
                (format!("{name} kl"), row.kl.interval.contains(kl(&b, &p))),
                (format!("{name} js"), row.js.interval.contains(jensen_shannon(&b, &p).max(0.0) * f64::from(b != p))),
                (format!("{name} tv"), row.tv.interval.contains(total_variation(&b, &p))),
                (format!("{name} wasserstein"), row.wasserstein.interval.contains(wasserstein(&b, &p, &LOSSES))),
            ]);
        }
        covered
    };
    let runs: Vec<_> = moonbayes_core::parallel::map(0..1000, simulate);
    let rates: Vec<_> =
        (0..runs[0].len()).map(|i| (&runs[0][i].0, mean_of(&runs, |run| f64::from(run[i].1)))).collect();
    assert!(rates.iter().all(|(_, rate)| *rate >= 0.92), "{rates:?}");
    // Intervals that cover by being huge would be no use.
    assert!(mean_of(&rates, |rate| rate.1) < 0.98, "{rates:?}");
}

#[test]
fn the_interval_of_kl_between_equal_masses_reaches_zero_however_many_clusters_there_are() {
    for k in [3, 10] {
        let masses = vec![1.0 / k as f64; k];
        let reaches_zero = |run: u64, posterior_masses: &[f64]| {
            let stream = &mut Key::new("equal").with(run).stream();
            let members = (0..500).map(|_| Member::with_loss(pick(&masses, stream), 0.1)).collect();
            let population = Population { members, k, n: 1.0, spectral: Spectral::Cluster };
            let smc = posterior(PosteriorKind::Smc, posterior_masses, 32, 200, stream);
            let seeds = ClusteredSeeds::new(&population, Tempering::by_xi(Choice::Fit), None);
            f64::from(BootstrappedFit::new(seeds, &[Candidate::Sgd], 200).against(&smc).kl(Candidate::Sgd).low() == 0.0)
        };
        // The rate has an error of 0.01.
        let rate = mean_of(0..300, |run| reaches_zero(run, &masses));
        assert!(rate >= 0.94, "{rate} with {k} clusters");
        let tilted = exps(&log_normalize((0..k).map(|c| c as f64 / k as f64).map(|x| 1.5 * x).collect()));
        assert_eq!(mean_of(0..20, |run| reaches_zero(run, &tilted)), 0.0);
    }
}

#[test]
fn an_unvisited_cluster_never_gets_an_interval_of_zero_width() {
    let stream = &mut Key::new("test").stream();
    for kind in [PosteriorKind::Sgld, PosteriorKind::Smc] {
        let unvisited = posterior(kind, &[1.0, 0.0, 0.0], 4, 50, stream);
        let reach = unvisited.estimates()[2].high();
        assert!(reach > 1.0 / 800.0);
        // The distances allow for that mass too, even from a candidate that equals the posterior's estimate.
        let population = seeds(&[0.4, 0.3, 0.3], 200, 1e3, stream);
        let control = fit_with_resamples(&population, Choice::Fixed(1.0), 400)
            .against(&unvisited)
            .divergence(Candidate::Reweighted);
        assert!(control.tv.value < 1e-12 && control.tv.interval.1 > reach / 2.0, "{control:?}");
    }
    let estimate = fit_with_resamples(&seeds(&[0.8, 0.1, 0.1], 200, 1e5, stream), Choice::Fixed(1.0), 100)
        .distribution(Some(Candidate::MassN));
    assert!(estimate.log_masses[2] < -1e4 && estimate.masses[2].high() > 0.0);
}

#[test]
fn the_noise_floor_is_what_chi_square_predicts() {
    let stream = &mut Key::new("test").stream();
    let p = [0.5, 0.3, 0.2];
    let population = seeds(&p, 500, 1.0, stream);
    let smc = posterior(PosteriorKind::Smc, &p, 64, 2000, stream);
    let floor = fit_with_resamples(&population, Choice::Fit, 4000).against(&smc).noise_floor();
    // 2N·KL has two degrees of freedom, whose 95% point is 5.99.
    moonbayes_core::testing::assert_near(floor.high, 5.99 / 1000.0, 6e-4);
}

/// Tests on three clusters and on ten, with these intervals of total variation.
fn verdict_inputs(intervals: [(f64, f64); 2]) -> VerdictInputs {
    let test = |(cells, (low, high)): (usize, (f64, f64))| {
        let tv = Estimate::new(0.5 * (low + high), Interval(low, high));
        HeldOutTest { cells, tv, margin: high - tv.value, margin_of_seeds: 0.01, unknown: None }
    };
    VerdictInputs {
        candidate: Candidate::Density,
        held_out: [3, 10].into_iter().zip(intervals).map(test).collect(),
        coverage: 0.9,
        space: Space::Units,
        shared_mass: 0.6,
        at_chance: 0.0,
        effective_size: 200.0,
        least_nd: 2.0,
    }
}

const NEAR: (f64, f64) = (0.0, 0.05);
const FAR: (f64, f64) = (0.3, 0.5);
const WIDE: (f64, f64) = (0.05, 0.5);

#[test]
fn one_partition_that_differs_decides_and_agreement_needs_both() {
    for (intervals, outcome, cells) in [
        ([NEAR, (0.0, 0.06)], Outcome::Agrees, 10),
        ([NEAR, FAR], Outcome::DoesNotAgree, 10),
        ([FAR, WIDE], Outcome::DoesNotAgree, 3),
        ([NEAR, WIDE], Outcome::CannotTell, 10),
        ([WIDE, NEAR], Outcome::CannotTell, 3),
    ] {
        let judgement = verdict_inputs(intervals).judge();
        assert_eq!(judgement.outcome, outcome, "{intervals:?}");
        assert!(matches!(judgement.reasons[..], [Reason::Distance(test)] if test.cells == cells), "{judgement:?}");
    }
    for (other, outcome) in [(NEAR, Outcome::CannotTell), (FAR, Outcome::DoesNotAgree)] {
        let mut verdict_inputs = verdict_inputs([other, (f64::NAN, f64::NAN)]);
        verdict_inputs.held_out[1].unknown = Some(Unknown::FewSolutions);
        assert_eq!(verdict_inputs.judge().outcome, outcome);
    }
}

#[test]
fn coverage_and_trivial_agreement_block_only_agreement_and_the_conditions_of_density_only_that_rule() {
    type Change = fn(VerdictInputs) -> VerdictInputs;
    let cases: [(Change, Caveat, bool); 5] = [
        (
            |one| VerdictInputs { coverage: 0.49, ..one },
            Caveat::LowCoverage { coverage: 0.49, space: Space::Units },
            false,
        ),
        (|one| VerdictInputs { shared_mass: 0.91, ..one }, Caveat::OneCluster, false),
        (|one| VerdictInputs { at_chance: 0.3, ..one }, Caveat::MostlyAtChance { share: 0.3 }, false),
        (|one| VerdictInputs { effective_size: 29.0, ..one }, Caveat::FewEffectiveSolutions { size: 29.0 }, true),
        (|one| VerdictInputs { least_nd: 1.0, ..one }, Caveat::InvertedWeights { least_nd: 1.0 }, true),
    ];
    for (change, caveat, is_of_density) in cases {
        let near = change(verdict_inputs([NEAR; 2])).judge();
        assert_eq!((near.outcome, near.reasons), (Outcome::CannotTell, vec![Reason::Caveat(caveat)]));
        let far = change(verdict_inputs([FAR; 2])).judge().outcome;
        assert_eq!(far, if is_of_density { Outcome::CannotTell } else { Outcome::DoesNotAgree }, "{caveat:?}");
        let integrated =
            change(VerdictInputs { candidate: Candidate::Integrated, ..verdict_inputs([NEAR; 2]) }).judge().outcome;
        assert_eq!(integrated == Outcome::Agrees, is_of_density, "{caveat:?}");
    }
}

#[test]
fn the_theory_is_credited_only_where_it_beats_the_control() {
    let stream = &mut Key::new("test").stream();
    let halves = Halves::split(&seeds(&steady(4.0), 4000, 10.0, stream)).unwrap();
    // The control overshoots to exp(−14L).
    let [theory_true, control_true] = [10.0, 14.0].map(|xi| {
        Holdout::score(&halves, Rule::Density, &posterior(PosteriorKind::Smc, &steady(xi), 8, 1000, stream), None)
    });
    assert!(theory_true.beats_control && (3.0..5.0).contains(&theory_true.xi), "{theory_true:?}");
    assert!(!control_true.beats_control && control_true.gain.value < 0.0, "{control_true:?}");
}

#[test]
fn a_gain_that_is_slight_or_leaves_untempered_sgd_nearer_earns_no_credit() {
    let stream = &mut Key::new("test").stream();
    // Tempering gives exp(−nL), and the control exp(−(n + 4)L).
    for (n, truth, slight) in [(10.0, 4.0, false), (100.0, 60.0, true)] {
        let halves = Halves::split(&seeds(&steady(4.0), 40_000, n, stream)).unwrap();
        let holdout = Holdout::score(
            &halves,
            Rule::Density,
            &posterior(PosteriorKind::Smc, &steady(truth), 8, 8000, stream),
            None,
        );
        assert!(holdout.gain.interval.0 > 0.0 && !holdout.beats_control, "{holdout:?}");
        assert_eq!(holdout.fitted_and_control()[0] < holdout.untempered_kl, slight, "{holdout:?}");
    }
}

#[test]
#[ignore = "slow"]
fn the_density_interval_covers_known_masses_however_few_solutions_carry_the_weight() {
    // Log weights are normal, so a cluster's true mass is p·exp(variance/2). The widths differ, as real clusters' do.
    let p = [0.5, 0.3, 0.2];
    let coverage = |width: f64| {
        let widths = [0.7 * width, width, 0.85 * width];
        let truth = exps(&log_normalize((0..3).map(|c| f64::ln(p[c]) + widths[c] * widths[c] / 2.0).collect()));
        let simulate = |run: u64| {
            let stream = &mut Key::new("weights").with(run).stream();
            let mut population = seeds(&p, 500, 1.0, stream);
            population
                .members
                .iter_mut()
                .for_each(|member| member.log_prior = widths[member.cluster] * stream.normal());
            let masses =
                fit_with_resamples(&population, Choice::Fixed(1.0), 200).distribution(Some(Candidate::Density)).masses;
            mean_of(0..3, |c| f64::from(masses[c].interval.contains(truth[c])))
        };
        moonbayes_core::stats::mean(&moonbayes_core::parallel::map(0..300, simulate))
    };
    // The weights' effective sample sizes are about 400, 60, 20 and 8. A rate has an error of 0.013.
    let rates = [0.5, 1.8, 2.5, 3.5].map(coverage);
    println!("coverage: {rates:?}");
    assert!(rates.iter().all(|&rate| rate > 0.95 - 3.0 * 0.013) && rates[0] < 0.98, "{rates:?}");
}

#[test]
fn a_gain_only_in_clusters_that_the_posterior_never_visits_earns_no_credit() {
    let stream = &mut Key::new("test").stream();
    let halves = Halves::split(&seeds(&steady(4.0), 4000, 1000.0, stream)).unwrap();
    let holdout =
        Holdout::score(&halves, Rule::Density, &posterior(PosteriorKind::Smc, &[1.0, 0.0, 0.0], 4, 64, stream), None);
    assert!(
        holdout.gain.value.abs() < 1e-12
            && holdout.gain.interval.contains(holdout.gain.value)
            && !holdout.beats_control,
        "{holdout:?}"
    );
}

#[test]
fn xi_is_identified_only_inside_the_grid_with_a_narrow_interval_and_three_clusters() {
    let identified = |masses: &[f64], count| {
        let population = seeds(masses, count, 10.0, &mut Key::new("test").stream());
        Identification::from_scan(&fit_with_resamples(&population, Choice::Fit, 300).xi(), masses.len())
    };
    assert!(identified(&steady(4.0), 2000).identified);
    assert!(identified(&[0.1, 0.6, 0.3], 2000).at_edge);
    assert!(identified(&steady(1.0), 100).span > 10.0);
    let two = identified(&[0.7, 0.3], 2000);
    assert!(!two.identified && !two.at_edge && two.span < 10.0);
}

#[test]
fn the_ladder_finds_the_temperature_that_the_seeds_came_from() {
    let stream = &mut Key::new("test").stream();
    let betas = [0.125, 0.25, 0.5, 1.0];
    let rungs = betas.map(|beta| (beta, posterior(PosteriorKind::SmcTempered, &steady(16.0 * beta), 4, 1000, stream)));
    let population = seeds(&steady(4.0), 2000, 16.0, stream);
    let ladder =
        |beta| Ladder::compute(&rungs, beta, &population, &population, Estimate::UNDEFINED, Estimate::UNDEFINED);
    assert!(ladder(Beta::Fit).nbeta.value == 4.0 && ladder(Beta::Fit).nbeta.interval.contains(4.0));
    assert!(ladder(Beta::Fixed(0.6)).beta == 0.5 && !ladder(Beta::Fixed(0.6)).fitted);
}

#[test]
fn chains_that_stay_put_repeat_their_starts() {
    let mut clusters = vec![vec![0; 10], vec![0; 10], vec![1; 10], vec![1; 10]];
    clusters[0][9] = 1;
    let mixing = Mixing::measure(&[0, 0, 1, 1], &clusters, &vec![vec![0.1; 10]; 4], 2, 0);
    assert!(!mixing.converged && mixing.changed_cluster == 0.25);
    moonbayes_core::testing::assert_near(mixing.tv_from_starts, 0.025, 1e-12);
}

use moonbayes_core::engine::EngineKind;
use moonbayes_core::stats::variance;
use moonbayes_core::testing::{self, assert_near, quadratic};

use super::*;

const NBETA: f64 = 82.07;

fn settings(sampler: LlcSampler, step: f64, steps: usize) -> LlcSettings {
    LlcSettings {
        sampler,
        localization: 1.0,
        step,
        chains: 32,
        steps,
        burn_in: steps / 5,
        batch: 0,
        leapfrogs: STRIDE,
        nbeta: Some(NBETA),
        ..LlcSettings::default()
    }
}

/// Within a share of the truth, by an estimate precise enough for that to mean something.
#[track_caller]
fn assert_within(estimate: &LlcEstimate, truth: f64, share: f64) {
    assert_near(estimate.llc, truth, share * truth);
    assert!(3.0 * estimate.standard_error < share * truth, "{estimate:?} is too noisy to tell");
}

fn exact_for_quadratic(curvatures: &[f64]) -> f64 {
    curvatures.iter().map(|h| 0.5 * NBETA * h / (NBETA * h + 1.0)).sum()
}

fn corrected() -> LlcSettings {
    LlcSettings { sampler: LlcSampler::Corrected, ..LlcSettings::default() }
}

fn reference_estimates(settings: &LlcSettings, first_seed: u64) -> Vec<LlcEstimate> {
    let (network, data) = testing::moons();
    let networks = testing::stacked(testing::NETWORKS);
    let centres: Vec<_> = (first_seed..).zip(networks.iter().map(Vec::as_slice)).collect();
    let engine = EngineKind::Simd.build(&network, &data);
    let pilot = Vec::from_iter(centres.iter().map(|centre| centre.1));
    LlcPlan::choose(&*engine, settings, 512.0, Vec::new(), &pilot).estimate(&*engine, &centres, &|_| ())
}

#[test]
fn sgld_is_within_eight_percent_of_exact_on_the_reference_networks() {
    let estimates = reference_estimates(&LlcSettings { sampler: LlcSampler::Sgld, ..LlcSettings::default() }, 0);
    let exact = testing::column(testing::NETWORK_VALUES, 1);
    let error = mean_of(estimates.iter().zip(&exact), |(ours, exact)| (ours.llc / exact - 1.0).abs());
    assert!(error < 0.08, "the mean error is {error}");
    let found = LlcDiagnostics::from_estimates(&estimates.iter().collect::<Vec<_>>(), 105);
    assert_eq!((found.diverged_chains, found.negative, found.too_large, found.rise), (0, 0, 0, None));
}

#[test]
fn hmc_matches_the_reference_networks_within_its_errors() {
    let estimates =
        reference_estimates(&LlcSettings { sampler: LlcSampler::Hmc, chains: 16, ..LlcSettings::default() }, 0);
    let [exact, errors] = [1, 2].map(|index| testing::column(testing::NETWORK_VALUES, index));
    let square = mean_of(0..16, |i| {
        (estimates[i].llc - exact[i]).powi(2) / (estimates[i].standard_error.powi(2) + errors[i].powi(2))
    });
    assert!(square.sqrt() < 1.6, "the root-mean-square z is {}", square.sqrt());
}

#[test]
fn repeated_estimates_scatter_by_their_standard_error() {
    let repeats: Vec<_> = (0..11).map(|repeat| reference_estimates(&corrected(), 100 * repeat)).collect();
    let scatter = mean_of(0..16, |i| variance(&repeats.iter().map(|repeat| repeat[i].llc).collect::<Vec<_>>()));
    let claimed = mean_of(repeats.iter().flatten(), |estimate| estimate.standard_error.powi(2));
    // 160 degrees of freedom put an error of 6% on the ratio.
    assert_near((scatter / claimed).sqrt(), 1.0, 0.2);
}

#[test]
fn a_quadratic_has_its_finite_sample_value() {
    let curvatures = [0.05, 0.3, 1.0, 2.0];
    for sampler in [LlcSampler::Sgld, LlcSampler::Hmc] {
        let estimate = estimate_llc(&quadratic(&curvatures), &[0.0; 4], &settings(sampler, 3e-4, 200_000), 0).unwrap();
        assert_within(&estimate, exact_for_quadratic(&curvatures), 0.03);
    }
}

#[test]
fn normal_crossings_have_their_finite_sample_values() {
    for (power, truth) in [(2, 0.3501), (4, 0.2035)] {
        let loss = |w: &[f64], gradient: &mut [f64]| {
            gradient[0] = 2.0 * w[0] * w[1].powi(power);
            gradient[1] = f64::from(power) * w[0] * w[0] * w[1].powi(power - 1);
            w[0] * w[0] * w[1].powi(power)
        };
        let settings = LlcSettings { chains: 64, ..settings(LlcSampler::Hmc, 1.0, 300_000) };
        assert_within(&estimate_llc(&loss, &[0.0; 2], &settings, 0).unwrap(), truth, 0.03);
    }
}

#[test]
fn linear_networks_have_aoyagi_and_watanabes_values() {
    for (inputs, hidden, outputs, rank, truth) in [(5, 3, 5, 3, 10.5), (3, 3, 3, 1, 4.0), (4, 3, 8, 0, 6.0)] {
        // L = ½‖BA − M‖², where M has `rank` ones on its diagonal.
        let a = |h: usize, i: usize| h * inputs + i;
        let b = |o: usize, h: usize| hidden * inputs + o * hidden + h;
        let loss = |w: &[f64], gradient: &mut [f64]| {
            let mut total = 0.0;
            for (o, i) in (0..outputs).flat_map(|o| (0..inputs).map(move |i| (o, i))) {
                let gap = (0..hidden).map(|h| w[b(o, h)] * w[a(h, i)]).sum::<f64>() - f64::from(o == i && i < rank);
                for h in 0..hidden {
                    gradient[a(h, i)] += gap * w[b(o, h)];
                    gradient[b(o, h)] += gap * w[a(h, i)];
                }
                total += 0.5 * gap * gap;
            }
            total
        };
        let mut centre = vec![0.0; hidden * (inputs + outputs)];
        (0..rank).for_each(|r| (centre[a(r, r)], centre[b(r, r)]) = (1.0, 1.0));
        let settings = LlcSettings { nbeta: Some(1000.0), ..settings(LlcSampler::Hmc, 1.0, 30_000) };
        assert_within(&estimate_llc(&loss, &centre, &settings, 0).unwrap(), truth, 0.05);
    }
}

#[test]
fn rmsprop_handles_a_quadratic_on_which_sgld_diverges() {
    let curvatures = [0.02, 1.0, 30.0, 2000.0];
    let run = |sampler| estimate_llc(&quadratic(&curvatures), &[0.0; 4], &settings(sampler, 3e-5, 200_000), 0).unwrap();
    assert_eq!(run(LlcSampler::Sgld).diverged_chains, 32);
    // The step's bias in the stiffest direction is ε·√(nβh)·nβ/4, a quarter of that direction's ½.
    assert_within(&run(LlcSampler::Rmsprop), exact_for_quadratic(&curvatures), 0.12);
}

#[test]
fn a_loss_is_evaluated_once_a_step_for_each_chain() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    for (chains, steps) in [(1, 192), (8, 200), (19, 5), (2, 1000)] {
        let calls = AtomicUsize::new(0);
        let loss = |w: &[f64], gradient: &mut [f64]| {
            calls.fetch_add(1, Relaxed);
            gradient[0] = w[0];
            0.5 * w[0] * w[0]
        };
        let settings = LlcSettings {
            sampler: LlcSampler::Sgld,
            chains,
            steps,
            burn_in: 0,
            nbeta: Some(10.0),
            ..LlcSettings::default()
        };
        estimate_llc(&loss, &[0.0], &settings, 0).unwrap();
        // The loss is also measured at each draw.
        let Layout { spans, each } = layout(steps, STRIDE);
        assert!((steps * chains..=(steps + spans * each) * chains + 3).contains(&calls.into_inner()), "{steps}");
    }
}

#[test]
fn corrected_steps_are_exact_on_a_quadratic_where_plain_ones_are_not() {
    let curvatures = [0.3, 1.0, 2.0, 4.0];
    let run = |sampler| estimate_llc(&quadratic(&curvatures), &[0.0; 4], &settings(sampler, 3e-3, 30_000), 0).unwrap();
    let corrected = run(LlcSampler::Corrected);
    let exact = exact_for_quadratic(&curvatures);
    assert_near(corrected.llc, exact, 4.0 * corrected.standard_error);
    assert!(run(LlcSampler::Sgld).llc > exact + 12.0 * corrected.standard_error);
}

#[test]
fn corrected_steps_are_within_five_percent_of_exact_on_the_reference_networks() {
    let settings = LlcSettings { chains: 64, ..corrected() };
    let estimates = reference_estimates(&settings, 0);
    let exact = mean(&testing::column(testing::NETWORK_VALUES, 1));
    let error = (mean_of(&estimates, |estimate| estimate.standard_error.powi(2)) / 16.0).sqrt();
    assert_near(mean_of(&estimates, |estimate| estimate.llc), exact, 0.05 * exact - 2.0 * error);
}

#[test]
fn where_corrected_steps_would_diverge_or_be_the_more_biased_they_are_plain_ones() {
    let both = |settings: LlcSettings| {
        [LlcSampler::Corrected, LlcSampler::Sgld].map(|sampler| LlcSettings { sampler, ..settings.clone() })
    };
    let [corrected, plain] = both(settings(LlcSampler::Sgld, 0.03, 3000))
        .map(|settings| estimate_llc(&quadratic(&[1.0]), &[0.0], &settings, 0).unwrap());
    assert!(corrected == plain && plain.diverged_chains == 0);
    let [corrected, plain] =
        both(LlcSettings { batch: 2, ..LlcSettings::default() }).map(|settings| reference_estimates(&settings, 0));
    assert!(corrected.iter().zip(&plain).filter(|(a, b)| a == b).count() > 8);
}

#[test]
fn every_sampler_gives_a_trace_of_the_same_length() {
    for steps in [1, 17, 96, 200, 1000] {
        let length = |sampler| {
            estimate_llc(&quadratic(&[1.0]), &[0.0], &LlcSettings { burn_in: 16, ..settings(sampler, 1e-3, steps) }, 0)
                .unwrap()
                .trace
                .len()
        };
        assert!([LlcSampler::Corrected, LlcSampler::Hmc].map(length) == [length(LlcSampler::Sgld); 2], "{steps}");
    }
}

#[test]
fn the_pilot_keeps_the_quick_sampler_only_where_it_is_right() {
    let chosen = |curvatures: &[f64], step: f64| {
        let loss = quadratic(curvatures);
        let origin = vec![0.0; curvatures.len()];
        let engine = Custom { loss: &loss, origin: &origin };
        let centre = vec![0.0; curvatures.len()];
        let settings = LlcSettings {
            sampler: LlcSampler::Auto,
            chains: 64,
            steps: 2304,
            burn_in: 768,
            // With short trajectories, HMC costs too little for any other sampler to be tried.
            leapfrogs: 64,
            ..settings(LlcSampler::Hmc, step, 1)
        };
        let plan = LlcPlan::choose(&engine, &settings, 1.0, Vec::new(), &[&centre]);
        assert_within(&plan.estimate(&engine, &[(0, &centre)], &|_| ())[0], exact_for_quadratic(curvatures), 0.1);
        plan.settings.sampler
    };
    assert_eq!(chosen(&[1.0; 12], 2e-3), LlcSampler::Corrected);
    // Its chains do not spread out, or they diverge.
    assert_eq!([1e-8, 1.0].map(|step| chosen(&[1.0; 12], step)), [LlcSampler::Hmc; 2]);
}

#[test]
fn hmc_on_subsets_agrees_with_hmc_on_all_rows_and_falls_back_on_poor_ones() {
    let (_, data) = testing::moons();
    let rows = Vec::from_iter((0..2 * data.len()).map(|row| row % data.len()));
    let twice = data.select(&rows);
    let labels = Vec::from_iter(twice.labels.iter().map(|&label| usize::from(label)));
    let problem = moonbayes_core::model::Problem::classification(twice.features.mapv(f64::from).view(), &labels);
    let problem = problem.standardize(false).build().unwrap();
    let engine = EngineKind::Simd.build(&problem.network, &problem.data.train);
    let networks = testing::stacked(testing::NETWORKS);
    let pilot = Vec::from_iter(networks.iter().map(Vec::as_slice));
    let settings =
        LlcSettings { sampler: LlcSampler::Hmc, nbeta: Some(512.0 / libm::log(512.0)), ..LlcSettings::default() };
    let estimates = |subsets: Vec<Subset>, count: usize| {
        let plan = LlcPlan { settings: settings.clone(), posterior_nbeta: 1024.0, subsets };
        plan.estimate(&*engine, &Vec::from_iter((0..).zip(pilot.iter().copied().take(count))), &|_| ())
    };
    let ours = estimates(subsets::subsets_near(&problem, &pilot, settings.localization), 16);
    let [exact, errors] = [1, 2].map(|index| testing::column(testing::NETWORK_VALUES, index));
    let square =
        mean_of(0..16, |i| (ours[i].llc - exact[i]).powi(2) / (ours[i].standard_error.powi(2) + errors[i].powi(2)));
    assert!(square.sqrt() < 1.6, "the root-mean-square z is {}", square.sqrt());

    let [on_all, on_one_row] = [Vec::new(), vec![vec![(0, 1.0)]]].map(|subsets| estimates(subsets, 2)[0].llc);
    assert!(on_all == on_one_row && on_all != ours[0].llc);
}

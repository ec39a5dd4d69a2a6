use moonbayes_core::testing::assert_near;

use super::*;
use crate::tempering::Candidate;

const DOUBLE_WELL: &str = "(w^2-1)^2";
const STEPPED: &str = "0.3+0.1*tanh(5*w)";

fn landscape(loss: &str, diffusion: &str, domain: &str) -> Result<Landscape> {
    let [loss, diffusion, domain] = [loss, diffusion, domain].map(str::to_owned);
    WellsSettings { loss, diffusion, domain, gamma: 1.0, order: 1.0, start: None, time: 1.0, n: 5.0 }.landscape()
}

#[test]
fn the_double_well_has_the_masses_of_quadrature_and_particles_land_on_them() {
    let well = landscape(DOUBLE_WELL, STEPPED, "-3..3").unwrap();
    for (state, left) in Convention::ALL.into_iter().zip([0.8729, 0.9063, 0.9316, 0.4063]) {
        assert_near(masses(&well, state)[0], left, 1e-4);
        if let Some(ensemble) = particles::simulate(&well, state, 1.0) {
            // The conventions lie 0.025 apart, so this error tells them from one another.
            assert!(ensemble.agrees && ensemble.masses_se[0] < 0.007, "{ensemble:?}");
            assert_near(ensemble.masses[0], left, 3.0 * ensemble.masses_se[0]);
        }
    }
}

#[test]
fn a_small_d_gives_the_masses_of_laplaces_method() {
    // The wells are equally deep, and the right one has four times the curvature.
    let well = landscape("min((w+1)^2, 4*(w-1)^2)", "1e-4", "-3..3").unwrap();
    Convention::ALL.into_iter().for_each(|state| assert_near(masses(&well, state)[0], 2.0 / 3.0, 1e-6));
}

#[test]
fn basins_are_split_at_every_maximum_and_nowhere_else() {
    for (loss, count) in [
        ("cos(7*w)", 8),
        ("w^2", 1),
        ("0", 1),
        ("sin(w)^2+cos(w)^2", 1),
        ("-w^2", 2),
        ("min(1, (w^2-4)^2)", 2),
        ("sqrt(abs(w-0.1234567))", 1),
    ] {
        assert_eq!(landscape(loss, "1", "-3..3").unwrap().basins.len(), count, "{loss}");
    }
}

#[test]
fn a_pole_or_a_zero_between_grid_points_is_found() {
    for (loss, diffusion) in [("1/(w-0.1234567)", "1"), ("log(abs(w-0.1234567))", "1"), ("w", "(w-0.1234567)^2")] {
        let message = landscape(loss, diffusion, "-3..3").err().unwrap().to_string();
        assert!(message.contains("near w = 0.123457"), "{message}");
    }
}

#[test]
fn the_mean_in_a_quadratic_well_relaxes_as_the_mittag_leffler_function() {
    let evolution = Evolution::solve(&landscape("w^2/2", "0.3", "-4..4").unwrap(), 1.5, 1e8, 0.0);
    for moment in evolution.moments(1.0, &[0.0, 0.1, 1.0, 4.0]) {
        assert_near(moment.mean / (1.5 * (-moment.time).exp()), 1.0, 0.005);
    }
    for Moment { time, mean, .. } in evolution.moments(0.5, &[0.01, 1.0, 100.0, 1e8]) {
        let exact = if time < 500.0 {
            time.exp() * libm::erfc(time.sqrt())
        } else {
            1.0 / (std::f64::consts::PI * time).sqrt()
        };
        assert_near(mean / (1.5 * exact), 1.0, 0.005);
    }
}

#[test]
fn free_diffusion_spreads_as_a_power_of_time() {
    let evolution = Evolution::solve(&landscape("0", "0.2", "-12..12").unwrap(), 0.0, 3.0, 0.0);
    for order in [0.05, 0.3, 0.5, 0.9, 0.999, 1.0] {
        for moment in evolution.moments(order, &[0.1, 3.0]) {
            assert_near(moment.variance * libm::tgamma(1.0 + order) / (0.4 * moment.time.powf(order)), 1.0, 0.002);
        }
    }
}

#[test]
#[ignore = "slow"]
fn every_order_keeps_its_mass_and_ends_in_the_same_steady_state() {
    let evolution = Evolution::solve(&landscape(DOUBLE_WELL, STEPPED, "-3..3").unwrap(), 1.0, 1e20, 0.0);
    for order in [0.3, 0.7, 1.0] {
        let moments = evolution.moments(order, &times(1e20));
        assert!(
            moments
                .iter()
                .all(|moment| (moment.total - 1.0).abs() < 1e-9 && moment.basins.iter().all(|&mass| mass >= 0.0))
        );
        assert_near(moments[moments.len() - 1].basins[0], 0.8729, 2e-4);
    }
}

#[test]
fn tempering_recovers_the_posterior_only_where_d_is_constant() {
    let left = |diffusion| {
        let tempering =
            TemperingComparison::compute(&landscape("((w-0.5)^2-1)^2-0.1*w", diffusion, "-3..3").unwrap(), 5.0);
        assert_near(tempering.posterior[0], 0.4997, 1e-4);
        [Candidate::Density, Candidate::Reweighted].map(|candidate| tempering.candidates[candidate as usize].masses[0])
    };
    let [density, control] = left("0.3");
    assert_near(density, 0.4997, 2e-4);
    assert_near(control, 0.346, 1e-3);
    assert_near(left(STEPPED)[0], 0.758, 1e-3);
}

#[test]
fn the_rule_integrated_gives_the_masses_of_its_integrals_on_the_double_well() {
    let tempering = TemperingComparison::compute(&landscape("((w-0.5)^2-1)^2-0.1*w", "0.3", "-3..3").unwrap(), 5.0);
    // From SciPy's quad. With no weight decay the steady state lacks the prior, so the rule misses the posterior.
    assert_near(tempering.masses(Candidate::Integrated)[0], 0.2892, 2e-4);
    assert_near(tempering.masses(Candidate::IntegratedControl)[0], 0.2004, 2e-4);
}

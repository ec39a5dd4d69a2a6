//! Warnings about the Fokker–Planck study.

use moonbayes_paper::wells::Wells;

use super::Severity::Note;
use super::Warning;
use crate::text::number;

pub fn wells_warnings(wells: &Wells) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if wells.is_grid_too_coarse() {
        let observation = "A well is narrower than the grid can resolve, so every result here is rough.";
        warnings.push(Warning::new("grid_too_coarse", Note, observation, "Narrow --domain, or raise D"));
    } else if wells.is_evolution_too_coarse() {
        let observation = "A well is too narrow for the grid used in time, so the evolution is rough; the steady states are not affected.";
        warnings.push(Warning::new("evolution_too_coarse", Note, observation, "Narrow --domain"));
    }
    if !wells.particles_settled {
        let observation = "The barriers are too high for the particles to cross in the time they have, so they do not check the masses.";
        warnings.push(Warning::new("particles_not_settled", Note, observation, "Raise D, or lower --gamma"));
    } else if wells.particles.iter().any(|ensemble| !ensemble.agrees) {
        let observation =
            "The particles have not landed on their steady states: their step may be too long for a sharp feature.";
        warnings.push(Warning::new(
            "particles_disagree",
            Note,
            observation,
            "Try a smoother L or D, or a narrower --domain",
        ));
    }
    let least_nd = wells.tempering.d.iter().map(|d| wells.tempering.n * d).fold(f64::INFINITY, f64::min);
    if least_nd <= 1.0 {
        let observation = format!(
            "A basin has n·D = {}, so `density` favours its draws of higher loss and is unreliable.",
            number(least_nd)
        );
        warnings.push(Warning::new("inverted_weights", Note, observation, "Raise --n"));
    }
    if wells.fewest_draws() < 10.0 {
        let observation =
            "A basin with posterior mass has under ten draws from the steady state, so no rule can recover that mass.";
        warnings.push(Warning::new("few_draws", Note, observation, "Raise D"));
    }
    warnings
}

//! Warnings about the Fokker–Planck study.

use moonbayes_paper::wells::Wells;

use super::Doubt;
use super::Severity::Note;
use crate::text::number;

pub fn of_wells(wells: &Wells) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    if wells.is_grid_too_coarse() {
        let finding = "A well is narrower than the grid can resolve, so every result here is rough.";
        doubts.push(Doubt::new("grid_too_coarse", Note, finding, "Narrow --domain, or raise D"));
    } else if wells.is_evolution_too_coarse() {
        let finding = "A well is too narrow for the grid used in time, so the evolution is rough; the steady states are not affected.";
        doubts.push(Doubt::new("evolution_too_coarse", Note, finding, "Narrow --domain"));
    }
    if !wells.particles_settled {
        let finding = "The barriers are too high for the particles to cross in the time they have, so they do not check the masses.";
        doubts.push(Doubt::new("particles_not_settled", Note, finding, "Raise D, or lower --gamma"));
    } else if wells.particles.iter().any(|ensemble| !ensemble.agrees) {
        let finding =
            "The particles have not landed on their steady states: their step may be too long for a sharp feature.";
        doubts.push(Doubt::new("particles_disagree", Note, finding, "Try a smoother L or D, or a narrower --domain"));
    }
    let least_nd = wells.tempering.d.iter().map(|d| wells.tempering.n * d).fold(f64::INFINITY, f64::min);
    if least_nd <= 1.0 {
        let finding = format!(
            "A basin has n·D = {}, so `density` favours its draws of higher loss and is unreliable.",
            number(least_nd)
        );
        doubts.push(Doubt::new("inverted_weights", Note, finding, "Raise --n"));
    }
    if wells.fewest_draws() < 10.0 {
        let finding =
            "A basin with posterior mass has under ten draws from the steady state, so no rule can recover that mass.";
        doubts.push(Doubt::new("few_draws", Note, finding, "Raise D"));
    }
    doubts
}

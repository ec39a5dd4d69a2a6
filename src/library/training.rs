//! Training a problem's network from many seeds.

use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::Result;
use moonbayes_core::limits;
use moonbayes_core::model::Problem;
use moonbayes_paper::dynamics::sgd::{self, Sgd, SgdSettings, Trajectory};
use moonbayes_paper::measure::solution::{Scorer, Solution};

/// Trains a network from each seed, starting at PyTorch's default initialization, as `moonbayes train` does. A seed's
/// result does not depend on the others. Some may have [diverged](Solution::diverged).
///
/// # Errors
/// If a setting is out of range, or the results would not fit in memory.
pub fn train(problem: &Problem, settings: &SgdSettings) -> Result<Vec<Solution>> {
    settings.validate()?;
    let network = &problem.network;
    let numbers = settings.seeds.len() as f64 * settings.trajectory_size(problem.n(), network.dim());
    limits::storable(numbers, "sgd.seeds or sgd.epochs")?;
    let kind = EngineKind::default();
    let engine = kind.build(network, &problem.data.train);
    let mut trajectories: Vec<_> =
        settings.seeds.iter().map(|&seed| Trajectory::start(network, settings, seed)).collect();
    sgd::train(&*engine, network, &Sgd::new(settings.clone(), &problem.prior), &mut trajectories, &|_| ());
    Ok(Scorer::new(problem, &*engine, kind, Some(settings)).score(trajectories))
}

//! The subsets of the rows from which the LLC's HMC takes its force, as the posterior's sampler does.
//!
//! The Metropolis test uses all the rows, so a poor subset costs only rejections.

use moonbayes_core::kernel::subset::{PILOTS, Points};
use moonbayes_core::model::Problem;
use moonbayes_core::random::Key;

/// With fewer rows, a subset is too small to stand for them.
const MIN_ROWS: usize = 1024;
/// A subset has one row in this number.
const THINNING: usize = 8;
/// The number of subsets, which take turns.
const COUNT: usize = 16;
/// The networks that choose the rows lie about the solutions, by this share of the localization's standard deviation.
const SPREAD: f64 = 0.3;
/// A solution has its chains made again on all the rows if they accepted less than this share of their moves.
pub const MIN_ACCEPTANCE: f64 = 0.3;
/// The work as a share of that on all the rows, with the tuning and the Metropolis tests.
pub const SHARE_OF_THE_WORK: f64 = 0.3;

/// Rows, each with the factor by which it counts.
pub type Subset = Vec<(u32, f32)>;

/// Subsets that suit networks near the `pilot`'s solutions. There are none if the rows are few.
pub fn subsets_near(problem: &Problem, pilot: &[&[f32]], localization: f64) -> Vec<Subset> {
    if problem.n() < MIN_ROWS || pilot.is_empty() {
        return Vec::new();
    }
    let stream = &mut Key::new("llc subsets").stream();
    let spread = SPREAD / localization.sqrt();
    let nearby: [Vec<f32>; PILOTS] = std::array::from_fn(|index| {
        pilot[index % pilot.len()].iter().map(|weight| weight + (spread * stream.normal()) as f32).collect()
    });
    let points = Points::new(&problem.network, &problem.data.train);
    let arrangement = points.arrangement(nearby.each_ref().map(Vec::as_slice), stream);
    (0..COUNT).filter_map(|_| Some(points.subset(&arrangement, problem.n() / THINNING, stream)?.rows)).collect()
}

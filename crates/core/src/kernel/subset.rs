//! A weighted subset of the points, from which a leapfrog can take its force.
//!
//! The Metropolis test uses the true energy, so any subset leaves the sampler exact. It costs only rejections, which
//! come from how much the subset's loss misses the true one by from network to network. Most points lie far from the
//! boundary and have the same loss under every network, and points that lie together vary together.
//!
//! The pilots choose the points but cannot say how many are enough: a trajectory goes where no pilot has been, and
//! through the very points that were left out. The size comes from the rejections that were really paid.

use serde::{Deserialize, Serialize};

use crate::engine::{logits, vectorized};
use crate::model::data::Dataset;
use crate::model::network::Network;
use crate::random::Stream;

/// The number of particles that show how the points' losses vary.
pub const PILOTS: usize = 32;
/// A subset's size is a multiple of this, which is the kernel's group.
pub const GROUP: usize = 8;
/// Every point has at least this share of the mean chance, since the pilots do not show all that the others do.
const FLOOR: f64 = 0.1;

type PilotLosses = [f32; PILOTS];

pub struct Points<'a> {
    network: &'a Network,
    /// As `Likelihood::targets` gives them.
    targets: Vec<f32>,
    /// As `[feature][point]`.
    columns: Vec<f32>,
}

/// The points in an order that puts like ones side by side, each with how much it is needed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Arrangement {
    order: Vec<u32>,
    needs: Vec<f64>,
}

pub struct Subset<'a> {
    points: Points<'a>,
    /// Each point's row in the data, and the factor by which its loss counts.
    pub rows: Vec<(u32, f32)>,
}

impl Subset<'_> {
    /// The loss whose gradient is this subset's force.
    pub fn loss(&self, weights: &[f32]) -> f64 {
        let terms = self.points.losses(weights).into_iter().zip(&self.rows);
        terms.map(|(loss, &(_, factor))| f64::from(loss * factor)).sum::<f64>() / self.rows.len() as f64
    }
}

impl<'a> Points<'a> {
    pub fn new(network: &'a Network, data: &'a Dataset) -> Self {
        Self { network, targets: network.likelihood.targets(data), columns: data.columns() }
    }

    fn len(&self) -> usize {
        self.columns.len() / self.network.inputs()
    }

    pub fn arrangement(&self, pilots: [&[f32]; PILOTS], stream: &mut Stream) -> Arrangement {
        let n = self.len();
        let profiles = self.profiles(pilots);
        let spreads: Vec<f32> = profiles.iter().map(|profile| dot(profile, profile).sqrt()).collect();
        let mut order: Vec<u32> = (0..n as u32).collect();
        arrange(&mut order, &profiles, &spreads, stream);
        let floor = FLOOR * spreads.iter().map(|&spread| f64::from(spread)).sum::<f64>() / n as f64;
        let needs = order.iter().map(|&point| f64::from(spreads[point as usize]) + floor).collect();
        Arrangement { order, needs }
    }

    /// About `size` of the points, unless the pilots all agree.
    pub fn subset(&self, arrangement: &Arrangement, size: usize, stream: &mut Stream) -> Option<Subset<'a>> {
        let (n, size) = (self.len(), size.next_multiple_of(GROUP));
        let mut rows = systematic(&arrangement.order, &arrangement.needs, size, stream.uniform())?;
        let scale = rows.len() as f32 / n as f32;
        rows.iter_mut().for_each(|(_, factor)| *factor *= scale);
        let chosen = || rows.iter().map(|&(row, _)| row as usize);
        let [targets, columns] = [&self.targets, &self.columns]
            .map(|all| all.chunks(n).flat_map(|column| chosen().map(|row| column[row])).collect());
        Some(Subset { points: Points { network: self.network, targets, columns }, rows })
    }

    fn losses(&self, weights: &[f32]) -> Vec<f32> {
        let logits = logits(self.network, weights, &self.columns);
        vectorized(
            #[inline(always)]
            || self.network.likelihood.losses(logits, &self.targets),
        )
    }

    /// Each point's loss under each pilot, less its mean over them.
    fn profiles(&self, pilots: [&[f32]; PILOTS]) -> Vec<PilotLosses> {
        let mut profiles = vec![[0.0; PILOTS]; self.len()];
        for (pilot, weights) in pilots.into_iter().enumerate() {
            profiles.iter_mut().zip(self.losses(weights)).for_each(|(profile, loss)| profile[pilot] = loss);
        }
        for profile in &mut profiles {
            let mean = dot(profile, &[1.0 / PILOTS as f32; PILOTS]);
            profile.iter_mut().for_each(|loss| *loss -= mean);
        }
        profiles
    }
}

/// Eight running sums, so that the loop vectorises.
fn dot(a: &PilotLosses, b: &PilotLosses) -> f32 {
    let mut sums = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        (0..8).for_each(|i| sums[i] += a[i] * b[i]);
    }
    sums.iter().sum()
}

/// Puts points whose losses vary together side by side, by halving them again and again along their widest direction.
fn arrange(points: &mut [u32], profiles: &[PilotLosses], spreads: &[f32], stream: &mut Stream) {
    if points.len() <= 2 {
        return;
    }
    let along =
        |axis: &PilotLosses, point: u32| dot(axis, &profiles[point as usize]) / (spreads[point as usize] + 1e-20);
    let least_like = |point: u32| {
        let likeness = points.iter().map(|&other| f64::from(along(&profiles[point as usize], other)));
        points[crate::stats::argmin(likeness).unwrap_or(0)]
    };
    let one_end = least_like(points[stream.below(points.len())]);
    let [a, b] = [one_end, least_like(one_end)]
        .map(|end| profiles[end as usize].map(|loss| loss / (spreads[end as usize] + 1e-20)));
    let axis = std::array::from_fn(|pilot| a[pilot] - b[pilot]);
    let mut placed: Vec<(f32, u32)> = points.iter().map(|&point| (along(&axis, point), point)).collect();
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    points.iter_mut().zip(&placed).for_each(|(point, placed)| *point = placed.1);
    let middle = 0.5 * (placed[0].0 + placed[placed.len() - 1].0);
    let cut = placed.partition_point(|placed| placed.0 < middle).clamp(placed.len().div_ceil(4), placed.len() * 3 / 4);
    let (low, high) = points.split_at_mut(cut);
    arrange(low, profiles, spreads, stream);
    arrange(high, profiles, spreads, stream);
}

/// `size` of the points at evenly spaced places along their needs, each weighted by the inverse of its chance.
fn systematic(order: &[u32], needs: &[f64], size: usize, offset: f64) -> Option<Vec<(u32, f32)>> {
    // Chances are in proportion to the needs, but at most 1, and add up to the size.
    let mut scale = size as f64 / needs.iter().sum::<f64>();
    for _ in 0..4 {
        let (sure, rest) =
            needs.iter().fold(
                (0, 0.0),
                |(sure, rest), need| if scale * need >= 1.0 { (sure + 1, rest) } else { (sure, rest + need) },
            );
        scale = size.saturating_sub(sure) as f64 / rest;
    }
    let (mut passed, mut chosen) = (offset, Vec::new());
    for (&point, need) in order.iter().zip(needs) {
        let chance = (scale * need).min(1.0);
        passed += chance;
        if passed >= 1.0 {
            passed -= 1.0;
            chosen.push((point, (1.0 / chance) as f32));
        }
    }
    (scale.is_normal() && !chosen.is_empty()).then_some(chosen)
}

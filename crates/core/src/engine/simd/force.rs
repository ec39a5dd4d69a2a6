//! Trajectories for a few large networks, which share each pass over the rows out to lanes and to threads.
//!
//! Four networks would leave three quarters of the lanes idle, so each quarter of the lanes takes them through other rows.
//! A long pass is also cut into chunks. Those are fixed by the problem and summed in order, so the bits do not depend on
//! the number of threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::Simd;
use super::kernel::{QUARTERS, Rows};
use crate::engine::{
    Batch, Block, Engine, LANES, Lanes, Leapfrog, Proposal, Walker, trajectories_by_block, vectorized,
};
use crate::parallel;

/// The least product of points and parameters in a chunk. One then takes some tens of microseconds.
const MIN_CHUNK: usize = 50_000;
/// Adding a chunk's gradient to the others costs about as much as one point.
const MIN_POINTS_IN_A_CHUNK: usize = 64;
const MAX_CHUNKS: usize = 32;
/// With fewer rows than this, sharing the lanes saves too little.
const MIN_ROWS_TO_SHARE: usize = 64;

/// The number of blocks whose trajectories are under way in this process.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

pub fn trajectories(simd: &Simd, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal> {
    let shares_lanes =
        walkers.len() < LANES && walkers.len().is_multiple_of(QUARTERS) && simd.points() >= MIN_ROWS_TO_SHARE;
    if !shares_lanes && simd.points() * simd.dim() < 2 * MIN_CHUNK && leapfrog.corner == 0.0 {
        return trajectories_by_block(simd, leapfrog, walkers);
    }
    let all: Vec<(u32, f32)> = (0..simd.points() as u32).map(|row| (row, 1.0)).collect();
    let force = Force {
        simd,
        corner: leapfrog.corner,
        for_gradient: Share::new(leapfrog.subset.unwrap_or(&all), shares_lanes),
        for_loss: Share::new(&all, shares_lanes),
    };
    if !shares_lanes {
        return force.trajectories(leapfrog, walkers);
    }
    parallel::flat_map(walkers.chunks_mut(QUARTERS), |four| {
        // The copies have the same generator and get the same force, so they keep together.
        let mut copies: Vec<Walker> = four.iter().cycle().take(LANES).cloned().collect();
        let mut proposals = force.trajectories(leapfrog, &mut copies);
        four.clone_from_slice(&copies[..QUARTERS]);
        proposals.truncate(QUARTERS);
        proposals
    })
}

/// Weighted rows, as they are shared out to the lanes.
struct Share<'a> {
    rows: &'a [(u32, f32)],
    /// If the lanes are shared: the rows in fours. The last four is filled up with rows of no weight.
    by_quarter: Option<Vec<[(u32, f32); QUARTERS]>>,
}

impl<'a> Share<'a> {
    fn new(rows: &'a [(u32, f32)], shares_lanes: bool) -> Self {
        let four = |rows: &[(u32, f32)]| std::array::from_fn(|index| *rows.get(index).unwrap_or(&(0, 0.0)));
        Self { rows, by_quarter: shares_lanes.then(|| rows.chunks(QUARTERS).map(four).collect()) }
    }

    /// The first `points` that a lane goes through, in chunks with their lengths.
    fn chunks(&self, points: usize, dim: usize) -> Vec<(Rows<'_>, usize)> {
        let count = (points * dim / MIN_CHUNK).min(points / MIN_POINTS_IN_A_CHUNK).clamp(1, MAX_CHUNKS);
        let size = points.div_ceil(count).next_multiple_of(8);
        match &self.by_quarter {
            Some(fours) => fours[..points].chunks(size).map(|chunk| (Rows::ByQuarter(chunk), chunk.len())).collect(),
            None => self.rows[..points].chunks(size).map(|chunk| (Rows::Weighted(chunk), chunk.len())).collect(),
        }
    }
}

/// An engine whose gradient is always over the same rows.
struct Force<'a> {
    simd: &'a Simd,
    corner: f32,
    for_gradient: Share<'a>,
    for_loss: Share<'a>,
}

/// Maps the chunks in parallel only if some threads have no block of their own.
fn map_chunks<T: Send>(chunks: &[(Rows, usize)], work: impl Fn(&(Rows, usize)) -> T + Sync) -> Vec<T> {
    if chunks.len() > 1 && rayon::current_num_threads() > UNDER_WAY.load(Ordering::Relaxed) {
        parallel::map(chunks, work)
    } else {
        chunks.iter().map(work).collect()
    }
}

/// Gives each lane the sum over the four lanes that have its network.
#[inline(always)]
fn summed_over_quarters<T: Copy + std::ops::Add<Output = T>>(lanes: &Lanes<T>) -> Lanes<T> {
    let sums: [T; QUARTERS] = std::array::from_fn(|i| (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]));
    std::array::from_fn(|lane| sums[lane % QUARTERS])
}

impl Engine for Force<'_> {
    fn dim(&self) -> usize {
        self.simd.dim()
    }

    fn points(&self) -> usize {
        self.simd.points()
    }

    fn loss(&self, weights: &Block) -> Lanes<f64> {
        let share = &self.for_loss;
        let sum = |&(rows, count): &(Rows, usize)| {
            self.simd.evaluate_rows(weights, rows, None, true, 0.0).map(|mean| mean * count as f64)
        };
        let add = |a: Lanes<f64>, b: Lanes<f64>| std::array::from_fn(|lane| a[lane] + b[lane]);
        let points = self.points() / if share.by_quarter.is_some() { QUARTERS } else { 1 };
        let mut total = map_chunks(&share.chunks(points, self.dim()), sum).into_iter().fold([0.0; LANES], add);
        if share.by_quarter.is_some() {
            total = summed_over_quarters(&total);
            let rest = &share.rows[points * QUARTERS..];
            if !rest.is_empty() {
                total = add(total, sum(&(Rows::Weighted(rest), rest.len())));
            }
        }
        total.map(|total| total / self.points() as f64)
    }

    fn gradient(&self, weights: &Block, _: Batch, gradient: &mut Block) {
        let share = &self.for_gradient;
        let chunks = share.chunks(share.by_quarter.as_ref().map_or(share.rows.len(), Vec::len), self.dim());
        let means = map_chunks(&chunks, |&(rows, _)| {
            let mut mean = Block::zeros(self.dim());
            self.simd.evaluate_rows(weights, rows, Some(&mut mean), false, self.corner);
            mean
        });
        gradient.fill(0.0);
        vectorized(
            #[inline(always)]
            || {
                for (mean, (_, count)) in means.iter().zip(&chunks) {
                    let weight = *count as f32 / share.rows.len() as f32;
                    gradient.iter_mut().zip(mean.iter()).for_each(|(sum, slope)| *sum = weight.mul_add(*slope, *sum));
                }
                if share.by_quarter.is_some() {
                    for row in gradient.rows_mut() {
                        *row = summed_over_quarters(row);
                    }
                }
            },
        );
    }

    fn trajectories(&self, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal> {
        let blocks = walkers.len().div_ceil(LANES);
        UNDER_WAY.fetch_add(blocks, Ordering::Relaxed);
        let proposals = trajectories_by_block(self, leapfrog, walkers);
        UNDER_WAY.fetch_sub(blocks, Ordering::Relaxed);
        proposals
    }
}

//! How do the loss, the displacement and the LLC go over training, and do the paper's inequalities hold of them?

use moonbayes_core::stats::{Estimate, Line, mean_of};
use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
pub struct Checkpoint {
    pub epoch: usize,
    pub step: u64,
    pub loss: f64,
    pub test_loss: f64,
    pub displacement: f64,
    /// Negative where the network is not near a minimum, and the estimate then does not apply.
    pub llc: f64,
    pub llc_se: f64,
}

/// One seed's training.
#[derive(Serialize)]
pub struct SeedHistory {
    pub seed: u64,
    /// The seed's cluster, counting from 0.
    #[serde(skip)]
    pub cluster: Option<usize>,
    /// λ at the end, if it applies there.
    pub llc: f64,
    /// λ̄: the mean over time, of the checkpoints at which it applies.
    pub mean_llc: f64,
    /// The spectral dimension, from the regression log R = d_s/(2λ)·log t + c, the paper's Eq. 17, whose slope is α.
    pub d_s: f64,
    pub alpha: f64,
    pub r_squared: f64,
    pub checkpoints: Vec<Checkpoint>,
}

impl SeedHistory {
    /// `growth` is the line of log R on log t.
    pub fn new(seed: u64, cluster: Option<usize>, checkpoints: Vec<Checkpoint>, growth: Line) -> Self {
        // A checkpoint stands for the steps since the one before it.
        let mut before = 0;
        let mut total = 0.0;
        let mut time = 0.0;
        for at in &checkpoints {
            let span = (at.step - std::mem::replace(&mut before, at.step)) as f64;
            if at.llc > 0.0 {
                total += span * at.llc;
                time += span;
            }
        }
        let llc = checkpoints.last().map(|end| end.llc).filter(|&llc| llc > 0.0).unwrap_or(f64::NAN);
        Self {
            seed,
            cluster,
            llc,
            mean_llc: total / time,
            d_s: 2.0 * llc * growth.slope,
            alpha: growth.slope,
            r_squared: growth.r_squared,
            checkpoints,
        }
    }
}

/// A row of the paper's Table 1: means over the seeds whose final LLC applies, each with its interval.
#[derive(Serialize)]
pub struct ClusterHistory {
    pub name: String,
    pub seeds: usize,
    /// The number of seeds left out because their final LLC is not positive.
    pub not_at_a_minimum: usize,
    pub llc: Estimate,
    pub mean_llc: Estimate,
    pub d_s: Estimate,
    pub alpha: Estimate,
    pub r_squared: f64,
    /// The share with d_s ≤ λ, which is the same as α ≤ ½.
    pub lemma_3_4: Estimate,
    /// The share with d_s ≤ λ̄.
    pub corollary_3_3: Estimate,
}

impl ClusterHistory {
    fn from_seeds<'a>(name: String, histories: impl Iterator<Item = &'a SeedHistory>) -> Self {
        let (histories, left_out): (Vec<&SeedHistory>, Vec<_>) = histories.partition(|history| !history.d_s.is_nan());
        let estimate = |value: fn(&SeedHistory) -> f64| {
            let values: Vec<f64> = histories.iter().map(|history| value(history)).collect();
            Estimate::t_interval(&values)
        };
        let share = |holds: fn(&SeedHistory) -> bool| {
            let share = mean_of(&histories, |history| f64::from(holds(history)));
            Estimate::wilson(share, histories.len())
        };
        Self {
            name,
            seeds: histories.len(),
            not_at_a_minimum: left_out.len(),
            llc: estimate(|history| history.llc),
            mean_llc: estimate(|history| history.mean_llc),
            d_s: estimate(|history| history.d_s),
            alpha: estimate(|history| history.alpha),
            r_squared: mean_of(&histories, |history| history.r_squared),
            lemma_3_4: share(|history| history.d_s <= history.llc),
            corollary_3_3: share(|history| history.d_s <= history.mean_llc),
        }
    }
}

#[derive(Serialize)]
pub struct History {
    /// Each cluster.
    pub clusters: Vec<ClusterHistory>,
    /// All the seeds that were followed, with equal numbers from each cluster.
    pub all: ClusterHistory,
    pub seeds: Vec<SeedHistory>,
}

impl History {
    pub fn from_seeds(seeds: Vec<SeedHistory>) -> Self {
        let k = seeds.iter().filter_map(|history| history.cluster).max().map_or(0, |last| last + 1);
        let cluster_history = |c| {
            ClusterHistory::from_seeds(
                crate::cluster::name(c),
                seeds.iter().filter(|history| history.cluster == Some(c)),
            )
        };
        Self {
            clusters: (0..k).map(cluster_history).collect(),
            all: ClusterHistory::from_seeds("all".to_owned(), seeds.iter()),
            seeds,
        }
    }
}

/// At most `count` epochs, about evenly spaced in their logarithm and ending at `last`.
pub fn checkpoints(last: usize, count: usize) -> Vec<usize> {
    let mut epochs = vec![];
    let count = count.min(last);
    for i in 1..count {
        let even = libm::pow(last as f64, (i - 1) as f64 / (count - 1) as f64).round() as usize;
        epochs.push(even.max(epochs.last().unwrap_or(&0) + 1).min(last - (count - i)));
    }
    epochs.push(last);
    epochs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checkpoints_are_distinct_and_end_at_the_last_epoch() {
        assert_eq!(checkpoints(256, 9), [1, 2, 4, 8, 16, 32, 64, 128, 256]);
        assert_eq!(
            (checkpoints(4, 16), checkpoints(50, 1), checkpoints(10, 6)),
            (vec![1, 2, 3, 4], vec![50], vec![1, 2, 3, 4, 6, 10])
        );
    }

    #[test]
    fn the_mean_llc_is_over_time_and_leaves_out_what_is_negative() {
        let history = |slope, llcs: [f64; 3]| {
            let at = |(step, llc)| Checkpoint {
                epoch: 0,
                step,
                loss: 0.0,
                test_loss: 0.0,
                displacement: 0.0,
                llc,
                llc_se: 0.0,
            };
            SeedHistory::new(
                0,
                Some(0),
                [10, 20, 50].into_iter().zip(llcs).map(at).collect(),
                Line { slope, r_squared: 1.0 },
            )
        };
        let histories = [0.4, 0.45, 0.6].map(|slope| history(slope, [-6.0, 1.0, 2.0]));
        assert_eq!((histories[0].mean_llc, histories[0].d_s), (1.75, 1.6));
        let all = History::from_seeds(histories.into_iter().chain([history(0.1, [1.0, 1.0, -1.0])]).collect()).all;
        assert_eq!(
            (all.seeds, all.not_at_a_minimum, all.lemma_3_4.value, all.corollary_3_3.value),
            (3, 1, 2.0 / 3.0, 1.0 / 3.0)
        );
    }
}

//! Whether draws are independent or Markov chains, and which. Where nothing says, their autocorrelation does.

use moonbayes_core::error::{Result, require};
use moonbayes_core::stats::{mean_of, variance};

use crate::batch::{Batch, Stack};

/// So many of a draw's numbers are looked at, and chains that take turns are looked for up to so many.
const COORDINATES: usize = 64;
const MOST_INTERLEAVED: usize = 64;
/// Among N independent draws a correlation has an error of at most 1/√N. It counts from so many such errors.
const ERRORS: f64 = 4.5;

/// The order of two leading axes.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Axes {
    #[cfg_attr(feature = "cli", value(name = "chain,draw"))]
    ChainDraw,
    #[cfg_attr(feature = "cli", value(name = "draw,chain"))]
    DrawChain,
}

/// Some coordinates of every draw, each in units of its own standard deviation.
struct Series(Vec<Vec<f64>>);

impl Series {
    fn of(members: &[Vec<f32>]) -> Self {
        let standardized = |coordinate: usize| {
            let values: Vec<f64> = members.iter().map(|member| member[coordinate].into()).collect();
            let deviation = variance(&values).sqrt();
            (deviation > 0.0).then(|| values.iter().map(|value| value / deviation).collect())
        };
        let length = members[0].len();
        Self((0..length).step_by(length.div_ceil(COORDINATES)).filter_map(standardized).collect())
    }

    /// One less the correlation between each draw that `counts` and the one `lag` places later. It is NaN if no
    /// coordinate varies.
    fn gap(&self, lag: usize, counts: impl Fn(&usize) -> bool + Copy) -> f64 {
        let of_one = |x: &Vec<f64>| mean_of((0..x.len() - lag).filter(counts), |i| 0.5 * (x[i + lag] - x[i]).powi(2));
        mean_of(&self.0, of_one)
    }
}

/// How much smaller than another a gap must be, as a factor, for the difference not to be chance.
fn surely(draws: usize) -> f64 {
    1.0 - ERRORS / (draws as f64).sqrt()
}

impl Batch {
    /// The members are so many chains that take turns, and are put chain after chain.
    fn take_turns(&mut self, chains: usize) {
        for draws in [&mut self.members, &mut self.noises] {
            let mut numbered: Vec<(usize, Vec<f32>)> = std::mem::take(draws).into_iter().enumerate().collect();
            numbered.sort_by_key(|(place, _)| place % chains);
            *draws = numbered.into_iter().map(|(_, draw)| draw).collect();
        }
        self.stack = Stack::Chains(vec![self.members.len() / chains; chains]);
    }

    fn settle_axes(&mut self, first: usize, axes: Option<Axes>) {
        let (count, second) = (self.members.len(), self.members.len() / first);
        let looks_swapped = || {
            let series = Series::of(&self.members);
            let along_second = if second == 1 { 1.0 } else { series.gap(1, |i| (i + 1) % second != 0) };
            first > 1 && series.gap(second, |_| true) < surely(count) * along_second.min(1.0)
        };
        if axes.map_or_else(looks_swapped, |axes| axes == Axes::DrawChain) {
            self.take_turns(second);
            let note = "The draws are autocorrelated along the first axis, so the axes are taken as (draw, chain); --axes overrules that.";
            self.notes.extend(axes.is_none().then(|| note.to_owned()));
        } else {
            self.stack = Stack::Chains(vec![second; first]);
        }
    }

    fn look_for_chains(&mut self) {
        let (count, series) = (self.members.len(), Series::of(&self.members));
        let lags = (1..=MOST_INTERLEAVED.min(count / 8)).filter(|lag| count.is_multiple_of(*lag));
        let nearest = lags.map(|lag| (lag, series.gap(lag, |_| true))).min_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((chains, _)) = nearest.filter(|&(_, gap)| gap < surely(count)) {
            self.take_turns(chains);
            let what = if chains == 1 { "one chain".to_owned() } else { format!("{chains} chains that take turns") };
            self.notes.push(format!("The draws are autocorrelated, so they are taken as {what}."));
        }
    }
}

/// One sample from at least one batch: either independent draws, or chains. With `each_is_a_chain`, a batch that does not
/// have chains of its own is one.
pub fn joined(mut batches: Vec<Batch>, each_is_a_chain: bool, axes: Option<Axes>) -> Result<Vec<Batch>> {
    // A draw in each file may be a chain too, as the checkpoints of a sampler are.
    let is_single = |batch: &Batch| batch.members.len() == 1 && batch.stack == Stack::Unknown;
    if !each_is_a_chain && batches.iter().all(is_single) {
        for single in batches.split_off(1) {
            batches[0].members.extend(single.members);
            batches[0].noises.extend(single.noises);
            batches[0].notes.extend(single.notes);
        }
    }
    for batch in &mut batches {
        match batch.stack {
            Stack::TwoAxes(first) => batch.settle_axes(first, axes),
            Stack::Unknown if !each_is_a_chain => batch.look_for_chains(),
            _ => (),
        }
    }
    let is_chains = |batch: &Batch| matches!(batch.stack, Stack::Chains(_));
    if each_is_a_chain || batches.iter().any(is_chains) {
        for batch in batches.iter_mut().filter(|batch| !is_chains(batch)) {
            require!(
                each_is_a_chain || batch.stack == Stack::Unknown && batch.members.len() > 1,
                "only some of the files have chains; give --chains if each of the others is one too, or bring the two kinds separately"
            );
            batch.stack = Stack::Chains(vec![batch.members.len()]);
        }
    }
    Ok(batches)
}

#[cfg(test)]
mod tests {
    use moonbayes_core::random::Key;

    use super::*;

    /// So many chains of two coordinates with this autocorrelation, taking turns.
    fn batch(seed: u64, draws: usize, chains: usize, correlation: f32, stack: Stack) -> Batch {
        let mut stream = Key::new("test").with(seed).stream();
        let mut members: Vec<Vec<f32>> = Vec::new();
        for i in 0..draws * chains {
            let next = |coordinate: usize| match (i.checked_sub(chains), stream.normal() as f32) {
                (None, noise) => noise,
                (Some(last), noise) => {
                    correlation * members[last][coordinate] + (1.0 - correlation.powi(2)).sqrt() * noise
                }
            };
            members.push([0, 1].map(next).to_vec());
        }
        Batch { members, stack, ..Batch::default() }
    }

    fn found(batch: Batch, axes: Option<Axes>) -> Stack {
        joined(vec![batch], false, axes).unwrap().remove(0).stack
    }

    #[test]
    fn independent_draws_are_never_taken_for_chains_nor_their_axes_for_swapped() {
        for seed in 0..300 {
            let count = [2, 5, 24, 64, 240][seed as usize % 5];
            assert_eq!(found(batch(seed, count, 1, 0.0, Stack::Unknown), None), Stack::Unknown);
            assert_eq!(found(batch(seed, count, 4, 0.0, Stack::TwoAxes(count)), None), Stack::Chains(vec![4; count]));
        }
    }

    #[test]
    fn chains_are_found_however_they_lie() {
        for correlation in [0.4, 0.99] {
            assert_eq!(found(batch(0, 1000, 1, correlation, Stack::Unknown), None), Stack::Chains(vec![1000]));
            let four = |stack| batch(0, 300, 4, correlation, stack);
            assert_eq!(found(four(Stack::TwoAxes(300)), None), Stack::Chains(vec![300; 4]));
            assert_eq!(found(four(Stack::TwoAxes(300)), Some(Axes::ChainDraw)), Stack::Chains(vec![4; 300]));
            assert_eq!(found(four(Stack::Unknown), None), Stack::Chains(vec![300; 4]));
            let mut in_order = four(Stack::Unknown);
            in_order.take_turns(4);
            assert_eq!(found(Batch { stack: Stack::TwoAxes(4), ..in_order }, None), Stack::Chains(vec![300; 4]));
        }
    }
}

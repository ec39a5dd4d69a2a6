//! Decides whether draws are independent or Markov chains. If neither the file nor the user says, their autocorrelation
//! decides.

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, require};
use moonbayes_core::stats::autocorrelation::dependent_lag;

use crate::batch::{Batch, DrawLayout};

/// How the draws lie along their leading axes.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Axes {
    #[cfg_attr(feature = "cli", value(name = "chain,draw"))]
    ChainDraw,
    #[cfg_attr(feature = "cli", value(name = "draw,chain"))]
    DrawChain,
    Independent,
}

impl Batch {
    /// Treats the members as this number of interleaved `chains`, and reorders them chain by chain.
    fn deinterleave(&mut self, chains: usize) {
        for draws in [&mut self.members, &mut self.noises] {
            let mut numbered: Vec<(usize, Vec<f32>)> = std::mem::take(draws).into_iter().enumerate().collect();
            numbered.sort_by_key(|(place, _)| place % chains);
            *draws = numbered.into_iter().map(|(_, draw)| draw).collect();
        }
        self.stack =
            DrawLayout::Chains((0..chains).map(|first| (self.members.len() - first).div_ceil(chains)).collect());
    }

    /// Finds the chains among members whose `stack` does not say what they are.
    fn find_chains(&mut self, axes: Option<Axes>) -> Result<()> {
        let lag = || dependent_lag(&self.members);
        let chains = match (&self.stack, axes) {
            (DrawLayout::TwoAxes(first), _) => {
                let second = self.members.len() / first;
                if !axes.map_or_else(|| lag() == Some(second), |axes| axes == Axes::DrawChain) {
                    self.stack = DrawLayout::Chains(vec![second; *first]);
                    return Ok(());
                }
                second
            }
            (DrawLayout::Unknown, None | Some(Axes::ChainDraw | Axes::DrawChain)) => {
                let Some(lag) = lag() else { return Ok(()) };
                let [interleaved, independent] = ["draw,chain", "independent"].map(|axes| Advice::option("axes", axes));
                require!(
                    lag == 1 || axes == Some(Axes::DrawChain),
                    advice: [interleaved, independent];
                    "draws that lie {lag} apart are correlated, as those of {lag} chains that take turns would be. If that is what they are, give {interleaved}. \
                     If they are independent, give {independent}. Otherwise save them with the axes (chain, draw, …), even if there is one chain"
                );
                lag
            }
            _ => return Ok(()),
        };
        self.deinterleave(chains);
        let what = if chains == 1 { "one chain".to_owned() } else { format!("{chains} chains that take turns") };
        if axes.is_none() {
            self.notes.push(format!("The draws are autocorrelated as {what}; --axes overrules that."));
        }
        Ok(())
    }
}

/// Joins at least one batch into a sample of either independent draws or chains. With `each_is_a_chain`, a batch that
/// has no chains of its own is treated as one chain.
pub fn joined(mut batches: Vec<Batch>, each_is_a_chain: bool, axes: Option<Axes>) -> Result<Vec<Batch>> {
    // Files with one draw each may together form a chain, as a sampler's checkpoints do.
    let is_single = |batch: &Batch| batch.members.len() == 1 && batch.stack == DrawLayout::Unknown;
    if !each_is_a_chain && batches.iter().all(is_single) {
        for single in batches.split_off(1) {
            batches[0].members.extend(single.members);
            batches[0].noises.extend(single.noises);
            batches[0].notes.extend(single.notes);
            batches[0]
                .label_probabilities
                .iter_mut()
                .zip(single.label_probabilities)
                .for_each(|(sum, own)| *sum += own);
        }
    }
    for batch in batches.iter_mut().filter(|batch| !each_is_a_chain || batch.stack != DrawLayout::Unknown) {
        batch.find_chains(axes)?;
    }
    let is_chains = |batch: &Batch| matches!(batch.stack, DrawLayout::Chains(_));
    if each_is_a_chain || batches.iter().any(is_chains) {
        for batch in batches.iter_mut().filter(|batch| !is_chains(batch)) {
            require!(
                each_is_a_chain || batch.stack == DrawLayout::Unknown && batch.members.len() > 1,
                advice: [Advice::option("chains", "")];
                "only some of the files have chains; give --chains if each of the others is one too, or bring the two kinds separately"
            );
            batch.stack = DrawLayout::Chains(vec![batch.members.len()]);
        }
    }
    Ok(batches)
}

#[cfg(test)]
mod tests {
    use moonbayes_core::random::Key;

    use super::*;

    /// The given number of interleaved `chains`, each with two coordinates and this autocorrelation.
    fn batch(seed: u64, draws: usize, chains: usize, correlation: f32, stack: DrawLayout) -> Batch {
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

    fn found(batch: Batch, axes: Option<Axes>) -> DrawLayout {
        joined(vec![batch], false, axes).unwrap().remove(0).stack
    }

    #[test]
    fn independent_draws_are_never_taken_for_chains_nor_their_axes_for_swapped() {
        for seed in 0..300 {
            let count = [2, 5, 24, 64, 240][seed as usize % 5];
            assert_eq!(found(batch(seed, count, 1, 0.0, DrawLayout::Unknown), None), DrawLayout::Unknown);
            assert_eq!(
                found(batch(seed, count, 4, 0.0, DrawLayout::TwoAxes(count)), None),
                DrawLayout::Chains(vec![4; count])
            );
        }
    }

    #[test]
    fn chains_are_found_however_they_lie() {
        for correlation in [0.4, 0.99] {
            assert_eq!(
                found(batch(0, 1000, 1, correlation, DrawLayout::Unknown), None),
                DrawLayout::Chains(vec![1000])
            );
            let four = |stack| batch(0, 300, 4, correlation, stack);
            assert_eq!(found(four(DrawLayout::TwoAxes(300)), None), DrawLayout::Chains(vec![300; 4]));
            assert_eq!(found(four(DrawLayout::TwoAxes(300)), Some(Axes::ChainDraw)), DrawLayout::Chains(vec![4; 300]));
            let mut end_to_end = four(DrawLayout::Unknown);
            end_to_end.deinterleave(4);
            assert_eq!(found(Batch { stack: DrawLayout::Unknown, ..end_to_end }, None), DrawLayout::Chains(vec![1200]));
            let mut in_order = four(DrawLayout::Unknown);
            in_order.deinterleave(4);
            assert_eq!(
                found(Batch { stack: DrawLayout::TwoAxes(4), ..in_order }, None),
                DrawLayout::Chains(vec![300; 4])
            );
        }
    }

    #[test]
    fn any_number_of_chains_that_take_turns_is_asked_about() {
        for (draws, chains, correlation) in
            [(300, 2, 0.4), (200, 4, 0.9), (20, 80, 0.999), (7, 131, 0.9), (2, 500, 0.9)]
        {
            // The last step is cut short, so that the number of chains does not divide that of the draws.
            let flat = || {
                let mut flat = batch(1, draws, chains, correlation, DrawLayout::Unknown);
                flat.members.pop();
                flat
            };
            let refusal = joined(vec![flat()], false, None).err().unwrap().to_string();
            assert!(refusal.contains(&format!("{chains} chains that take turns")), "{refusal}");
            let lengths = [vec![draws; chains - 1], vec![draws - 1]].concat();
            assert_eq!(found(flat(), Some(Axes::DrawChain)), DrawLayout::Chains(lengths));
            assert_eq!(found(flat(), Some(Axes::Independent)), DrawLayout::Unknown);
        }
    }

    #[test]
    fn slow_chains_that_take_turns_never_pass_for_one_or_for_the_other_order() {
        for seed in 0..40 {
            let four = |stack| batch(seed, 400, 4, 0.97, stack);
            assert!(joined(vec![four(DrawLayout::Unknown)], false, None).is_err(), "{seed}");
            assert_eq!(found(four(DrawLayout::TwoAxes(400)), None), DrawLayout::Chains(vec![400; 4]), "{seed}");
            assert_eq!(
                found(batch(seed, 1000, 1, 0.97, DrawLayout::Unknown), None),
                DrawLayout::Chains(vec![1000]),
                "{seed}"
            );
        }
    }

    #[test]
    fn neither_heavy_tails_nor_a_sample_that_is_listed_twice_passes_for_dependence() {
        for seed in 0..20 {
            let mut sample = batch(seed, 300, 1, 0.0, DrawLayout::Unknown);
            sample.members.iter_mut().flatten().for_each(|x| *x = x.powi(9).max(0.0) + 1e-3 * *x);
            sample.members.extend_from_within(..);
            assert_eq!(found(sample, None), DrawLayout::Unknown);
        }
    }
}

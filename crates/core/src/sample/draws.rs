//! A sample of networks, whatever made it.

use std::ops::Range;

use super::method::Method;
use super::noises::Noises;
use crate::model::Problem;
use crate::model::noise::{RegressionNoise, Temperature};
use crate::random::{Key, hash};
use crate::stats::resample;

/// Which draws of a sample depend on each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dependence {
    /// None, except exact duplicates. SGD's solutions and an ensemble's members are independent.
    Independent,
    /// The draws of one Markov chain.
    Chains,
    /// The draws of one SMC replicate, which share ancestors.
    Replicates,
}

/// Equally weighted networks with their training losses, group after group. The weights are borrowed, not copied.
#[derive(Clone)]
pub struct Draws<'a> {
    pub networks: Vec<&'a [f32]>,
    pub losses: Vec<f64>,
    pub dependence: Dependence,
    /// The effective sample size of SMC's draws, as a fraction of their number.
    pub ess_fraction: f64,
    /// The chains or replicates. Independent draws are a group each.
    groups: Vec<Range<usize>>,
}

/// What a draw predicts at some points, as `[output][point]`.
pub type Predict<'a> = &'a (dyn Fn(&[f32]) -> Vec<f32> + Sync);

impl<'a> Draws<'a> {
    /// Builds a sample from each group's concatenated networks and their losses.
    pub fn from_groups<'l>(dependence: Dependence, groups: impl IntoIterator<Item = (&'a [f32], &'l [f64])>) -> Self {
        let mut all =
            Self { networks: Vec::new(), losses: Vec::new(), dependence, ess_fraction: 1.0, groups: Vec::new() };
        for (networks, losses) in groups {
            all.groups.push(all.len()..all.len() + losses.len());
            all.networks.extend(networks.chunks(networks.len() / losses.len()));
            all.losses.extend(losses);
        }
        all
    }

    /// A method's draws, given their losses.
    pub fn from_method(method: &'a Method, losses: &[f64]) -> Self {
        let independent = Self::from_groups(Dependence::Independent, method.members().zip(losses.chunks(1)));
        let chains = method.chains.iter().enumerate().flat_map(|(chain, &length)| std::iter::repeat_n(chain, length));
        if method.chains.is_empty() { independent } else { independent.in_chains(chains) }
    }

    /// Regroups the draws as chains. `chains` gives each draw's chain number, in non-decreasing order.
    pub fn in_chains(self, chains: impl Iterator<Item = usize>) -> Self {
        let chains: Vec<usize> = chains.collect();
        let starts = (0..chains.len()).filter(|&draw| draw == 0 || chains[draw - 1] != chains[draw]);
        let groups = starts.map(|start| start..chains.partition_point(|&chain| chain <= chains[start])).collect();
        Self { dependence: Dependence::Chains, groups, ..self }
    }

    /// Some of the draws, given group by group.
    fn select(&self, groups: impl Iterator<Item = Vec<usize>>) -> Self {
        let mut selected = Self { ess_fraction: self.ess_fraction, ..Self::from_groups(self.dependence, []) };
        for group in groups.filter(|group| !group.is_empty()) {
            selected.groups.push(selected.len()..selected.len() + group.len());
            selected.networks.extend(group.iter().map(|&draw| self.networks[draw]));
            selected.losses.extend(group.iter().map(|&draw| self.losses[draw]));
        }
        selected
    }

    /// The indices of at most `most` draws. They are random, except for SMC's own draws, which have no periodic pattern
    /// and are spaced evenly.
    pub fn thinning(&self, most: usize) -> Vec<usize> {
        let stride = self.len().div_ceil(most).max(1);
        if self.dependence == Dependence::Replicates {
            return (0..self.len()).step_by(stride).collect();
        }
        Key::new("thinning").stream().thinning(self.len(), stride)
    }

    /// The draws that [`Self::thinning`] selects.
    pub fn thinned(&self, most: usize) -> Self {
        let kept = self.thinning(most);
        self.filtered(|draw| kept.binary_search(&draw).is_ok())
    }

    /// The draws whose indices satisfy `kept`.
    pub fn filtered(&self, kept: impl Fn(usize) -> bool) -> Self {
        self.select(self.groups.iter().map(|group| group.clone().filter(|&draw| kept(draw)).collect()))
    }

    /// Cuts every group into `each` consecutive blocks, which become the new groups.
    pub fn in_blocks(&self, each: usize) -> Self {
        let blocks = |group: &Range<usize>| {
            let start = group.start;
            let length = group.len();
            (0..each).map(move |block| (start + length * block / each..start + length * (block + 1) / each).collect())
        };
        self.select(self.groups.iter().flat_map(blocks))
    }

    /// The indices of the draws, grouped into sets of exact duplicates.
    pub fn duplicate_sets(&self) -> Vec<Vec<usize>> {
        let (mut all, hashes): (Vec<usize>, Vec<u64>) =
            self.networks.iter().map(|weights| hash(weights)).enumerate().unzip();
        all.sort_by_key(|&draw| hashes[draw]);
        all.chunk_by(|&a, &b| hashes[a] == hashes[b]).map(Vec::from).collect()
    }

    pub fn len(&self) -> usize {
        self.losses.len()
    }

    pub fn is_empty(&self) -> bool {
        self.losses.is_empty()
    }

    /// The effective sample size of a posterior's draws.
    pub fn effective(&self) -> usize {
        (self.ess_fraction * self.len() as f64).ceil() as usize
    }

    /// The nβ of each draw, treating it as a draw of the posterior.
    pub fn nbetas(&self, temperature: Temperature) -> Vec<f64> {
        self.networks
            .iter()
            .zip(&self.losses)
            .map(|(weights, &loss)| temperature.nbeta_for_draw(weights, loss))
            .collect()
    }

    /// The noise of each draw, treating it as a draw of the posterior. A known noise is one value for all, and
    /// classification has none.
    pub fn noises(&self, problem: &Problem) -> Noises<'static> {
        Noises::ByDraw(match problem.noise {
            None => Vec::new(),
            Some(RegressionNoise::Known(noise)) => vec![noise],
            Some(_) => self.nbetas(problem.temperature()).into_iter().map(|nbeta| problem.noise_at(nbeta)).collect(),
        })
    }

    /// The number of chains or replicates.
    pub fn groups(&self) -> usize {
        self.groups.len()
    }

    /// The indices of one group's draws.
    pub fn group(&self, index: usize) -> Range<usize> {
        self.groups[index].clone()
    }

    /// The number of draws in each group.
    pub fn group_sizes(&self) -> Vec<usize> {
        self.groups.iter().map(|group| group.len()).collect()
    }

    /// Splits `values`, which has one entry for each draw, by group.
    pub fn by_group<T: Clone>(&self, values: &[T]) -> Vec<Vec<T>> {
        self.groups.iter().map(|group| values[group.clone()].to_vec()).collect()
    }

    /// The sets of draws that are independent of each other, and so must never be split. A single chain is cut into
    /// four long blocks, which are treated as independent.
    pub fn units(&self) -> Vec<Vec<usize>> {
        let all: Vec<usize> = (0..self.len()).collect();
        match self.dependence {
            Dependence::Independent => self.duplicate_sets(),
            Dependence::Chains if self.groups() == 1 => self.in_blocks(4).by_group(&all),
            _ => self.by_group(&all),
        }
    }

    /// The first half of the groups, and the rest; `None` with a single group.
    pub fn halves(&self) -> Option<[Self; 2]> {
        let halves = <[_; 2]>::from(self.groups.split_at(self.groups() / 2));
        (self.groups() > 1).then(|| halves.map(|half| self.select(half.iter().map(|group| group.clone().collect()))))
    }

    /// Each group resampled with these weights.
    pub fn resampled(&self, log_weights: &[f64]) -> Self {
        let mut stream = Key::new("reweighted").stream();
        self.select(self.groups.iter().map(|group| {
            let chosen = resample(log_weights[group.clone()].to_vec(), &mut stream);
            chosen.into_iter().map(|draw| group.start + draw).collect()
        }))
    }
}

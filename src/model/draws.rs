//! A sample of networks, whatever made it.

use std::ops::Range;

use crate::random::Key;
use crate::stats::resample;

/// Which draws of a sample depend on each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dependence {
    /// None, but for exact copies: SGD's solutions, or an ensemble.
    Independent,
    /// Those of one Markov chain.
    Chains,
    /// Those of one SMC replicate, which share ancestors.
    Replicates,
}

/// Equally weighted networks with their training losses, group after group. The weights stay where they were read.
#[derive(Clone)]
pub struct Draws<'a> {
    pub networks: Vec<&'a [f32]>,
    pub losses: Vec<f64>,
    pub dependence: Dependence,
    /// The chains or replicates. Independent draws are a group each.
    groups: Vec<Range<usize>>,
}

/// The same for copies, and otherwise as good as random.
pub fn identity(values: &[f32]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(values))
}

impl<'a> Draws<'a> {
    /// From each group's networks, end to end, and their losses.
    pub fn of<'l>(dependence: Dependence, groups: impl IntoIterator<Item = (&'a [f32], &'l [f64])>) -> Self {
        let mut all = Self { networks: Vec::new(), losses: Vec::new(), dependence, groups: Vec::new() };
        for (networks, losses) in groups {
            all.groups.push(all.len()..all.len() + losses.len());
            all.networks.extend(networks.chunks(networks.len() / losses.len()));
            all.losses.extend(losses);
        }
        all
    }

    pub fn len(&self) -> usize {
        self.losses.len()
    }

    pub fn is_empty(&self) -> bool {
        self.losses.is_empty()
    }

    /// How many chains or replicates there are.
    pub fn groups(&self) -> usize {
        self.groups.len()
    }

    /// Cuts one value for each draw into the groups.
    pub fn by_group<T: Clone>(&self, values: &[T]) -> Vec<Vec<T>> {
        self.groups.iter().map(|group| values[group.clone()].to_vec()).collect()
    }

    /// The sets of draws that are independent of each other, and so must never be split.
    pub fn units(&self) -> Vec<Vec<usize>> {
        let mut all: Vec<usize> = (0..self.len()).collect();
        if self.dependence != Dependence::Independent {
            return self.by_group(&all);
        }
        let identities: Vec<u64> = self.networks.iter().map(|weights| identity(weights)).collect();
        all.sort_by_key(|&draw| identities[draw]);
        all.chunk_by(|&a, &b| identities[a] == identities[b]).map(Vec::from).collect()
    }

    /// The networks of the first half of the groups and of the rest; `None` with a single group.
    pub fn halves(&self) -> Option<[&[&'a [f32]]; 2]> {
        (self.groups() > 1).then(|| self.networks.split_at(self.groups[self.groups() / 2].start).into())
    }

    /// The draws at an nβ that is higher by `change`: each group is resampled with the weights exp(−change·L).
    pub fn reweighted(&self, change: f64) -> Self {
        let (mut stream, mut all) = (Key::new("reweighted").stream(), self.clone());
        for group in &self.groups {
            let chosen = resample(self.losses[group.clone()].iter().map(|loss| -change * loss).collect(), &mut stream);
            for (to, from) in group.clone().zip(chosen) {
                (all.networks[to], all.losses[to]) =
                    (self.networks[group.start + from], self.losses[group.start + from]);
            }
        }
        all
    }
}

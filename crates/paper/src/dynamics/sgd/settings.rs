//! How seeds are trained, and what is recorded on the way.

use moonbayes_core::error::{Result, require};
use moonbayes_core::limits;
use moonbayes_core::model::prior::Prior;
use serde::{Deserialize, Serialize};

use crate::seeds::Seeds;

/// How a gradient becomes a step. Both follow PyTorch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Optimizer {
    /// Stochastic gradient descent, with any momentum.
    Sgd,
    /// Adam, with betas of 0.9 and 0.999.
    Adam,
}

/// How the weight decay is shared among the parameters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decay {
    /// Every parameter has the same.
    Uniform,
    /// Each has the decay over its σ², so that the penalty is −log ρ times the decay.
    Prior,
}

/// How an epoch's points are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sampling {
    /// Each point once, in a fresh order.
    Shuffle,
    /// n points drawn with replacement.
    Replace,
}

/// How the learning rate changes from one epoch to the next. Both decays reach zero as the last epoch ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    /// It stays as it is.
    #[default]
    Constant,
    /// PyTorch's `CosineAnnealingLR(T_max=epochs)`.
    Cosine,
    /// PyTorch's `LinearLR(start_factor=1, end_factor=0, total_iters=epochs)`.
    Linear,
}

/// Settings of training. Start from `default()` and assign the fields to change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SgdSettings {
    /// One network is trained from each.
    pub seeds: Seeds,
    /// The learning rate, which under a schedule is the first epoch's.
    pub lr: f64,
    /// How the learning rate changes.
    #[serde(default)]
    pub schedule: Schedule,
    /// Rows in a minibatch.
    pub batch: usize,
    /// Passes over the training rows.
    pub epochs: usize,
    /// How a gradient becomes a step.
    pub optimizer: Optimizer,
    /// For [`Optimizer::Sgd`].
    pub momentum: f64,
    /// Adds this multiple of the weights to the gradient.
    pub weight_decay: f64,
    /// How the weight decay is shared among the parameters.
    pub decay: Decay,
    /// How an epoch's rows are chosen.
    pub sampling: Sampling,
    /// T. Each step adds √(2·lr·T)·N(0, I), which makes it Langevin dynamics.
    pub temperature: f64,
}

impl Default for SgdSettings {
    fn default() -> Self {
        Self {
            seeds: (0..500).collect(),
            lr: 0.01,
            schedule: Schedule::Constant,
            batch: 8,
            epochs: 200,
            optimizer: Optimizer::Sgd,
            momentum: 0.0,
            weight_decay: 0.0,
            decay: Decay::Uniform,
            sampling: Sampling::Shuffle,
            temperature: 0.0,
        }
    }
}

#[doc(hidden)]
impl SgdSettings {
    pub fn validate(&self) -> Result<()> {
        limits::within("the number of sgd.seeds", self.seeds.len(), 1..=limits::SEEDS)?;
        limits::positive("sgd.lr", self.lr)?;
        limits::within("sgd.batch", self.batch, 1..=limits::ROWS)?;
        limits::within("sgd.epochs", self.epochs, 1..=limits::STEPS)?;
        require!(
            (0.0..1.0).contains(&self.momentum),
            "sgd.momentum must be at least 0 and below 1, not {}",
            self.momentum
        );
        require!(
            self.optimizer == Optimizer::Sgd || self.momentum == 0.0,
            "sgd.momentum does not apply to adam, which uses PyTorch's betas of 0.9 and 0.999; set it to 0"
        );
        limits::not_negative("sgd.temperature", self.temperature)?;
        require!(
            self.temperature == 0.0 || self.is_plain(),
            "sgd.temperature gives a tempered posterior only with plain SGD; train without adam and sgd.momentum"
        );
        require!(
            self.decay == Decay::Uniform || self.weight_decay > 0.0,
            "sgd.decay = prior shares out sgd.weight_decay, which is 0; for Langevin training set that to sgd.temperature"
        );
        limits::not_negative("sgd.weight_decay", self.weight_decay)
    }

    /// How many vectors of state the optimiser keeps beside the weights.
    pub fn state_vectors(&self) -> usize {
        match self.optimizer {
            Optimizer::Sgd => usize::from(self.momentum > 0.0),
            Optimizer::Adam => 2,
        }
    }

    /// Whether a step is the batch's gradient and nothing else, as the formula for D assumes.
    pub fn is_plain(&self) -> bool {
        self.optimizer == Optimizer::Sgd && self.momentum == 0.0
    }

    pub fn steps_per_epoch(&self, n: usize) -> u64 {
        n.div_ceil(self.batch) as u64
    }

    /// The steps after which displacement is recorded.
    pub fn recorded_steps(&self, n: usize) -> Vec<u64> {
        let last = self.steps_per_epoch(n) * self.epochs as u64;
        EARLY_STEPS.into_iter().chain((100..).step_by(100)).take_while(|&step| step <= last).collect()
    }

    /// The epochs of a seed's path: those of the snapshots, and the last.
    pub fn path_epochs(&self) -> Vec<usize> {
        self.snapshot_epochs().into_iter().filter(|&epoch| epoch < self.epochs).chain([self.epochs]).collect()
    }

    /// The epochs after which the weights are kept: the powers of two.
    fn snapshot_epochs(&self) -> Vec<usize> {
        (0..=self.epochs.ilog2()).map(|power| 1 << power).collect()
    }

    /// How many numbers a seed's trajectory holds.
    pub fn trajectory_size(&self, n: usize, dim: usize) -> f64 {
        let vectors = 1 + self.state_vectors() + self.snapshot_epochs().len();
        (vectors * dim) as f64 + self.steps_per_epoch(n) as f64 * self.epochs as f64 / 100.0
    }
}

/// The training settings, with the weight decay factors that follow from the prior.
#[derive(Clone)]
pub struct Sgd {
    pub settings: SgdSettings,
    /// What multiplies each parameter's decay; empty if it is uniform.
    factors: Vec<f64>,
    /// The epochs that the schedule spans. It stays if `settings.epochs` is lowered, to stop on the way.
    schedule_length: usize,
}

impl std::ops::Deref for Sgd {
    type Target = SgdSettings;

    fn deref(&self) -> &SgdSettings {
        &self.settings
    }
}

impl Sgd {
    pub fn new(settings: SgdSettings, prior: &Prior) -> Self {
        let factors = if settings.decay == Decay::Prior {
            prior.sigmas().map(|sigma| 1.0 / (sigma * sigma)).collect()
        } else {
            Vec::new()
        };
        Self { factors, schedule_length: settings.epochs, settings }
    }

    /// The learning rate in an epoch, counted from 1.
    pub fn lr_in(&self, epoch: usize) -> f64 {
        let done = (epoch - 1) as f64 / self.schedule_length as f64;
        match self.schedule {
            Schedule::Constant => self.lr,
            Schedule::Cosine => self.lr * 0.5 * (1.0 + libm::cos(std::f64::consts::PI * done)),
            Schedule::Linear => self.lr * (1.0 - done),
        }
    }

    fn factors(&self) -> impl Iterator<Item = f64> {
        self.factors.iter().copied().chain(std::iter::repeat(1.0))
    }

    /// The weight decay of each of `dim` parameters.
    pub fn decays(&self, dim: usize) -> Vec<f64> {
        self.factors().take(dim).map(|factor| self.weight_decay * factor).collect()
    }

    /// What the decay adds to the loss.
    pub fn penalty(&self, weights: &[f32]) -> f64 {
        0.5 * self.weight_decay
            * weights.iter().zip(self.factors()).map(|(&w, factor)| factor * f64::from(w) * f64::from(w)).sum::<f64>()
    }
}

#[cfg(test)]
impl SgdSettings {
    pub fn uniform(self) -> Sgd {
        Sgd { schedule_length: self.epochs, settings: self, factors: Vec::new() }
    }
}

pub(super) const EARLY_STEPS: [u64; 6] = [1, 2, 5, 10, 20, 50];

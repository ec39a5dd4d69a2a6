//! Does ξ earn its place? It is fitted on half of the seeds and scored on the rest, beside simpler rivals.

use serde::{Deserialize, Serialize};

use crate::questions::clusters::posterior::Posterior;
use crate::random::Key;
use crate::stats::distance::kl;
use crate::stats::{Interval, RESAMPLES, bootstrap, column, logs, mean_of};
use crate::tempering::{Candidate, Choice, PAPER_XI, Population, Profile, Rule};

/// The seeds for fitting and those for scoring: a fixed random split. `None` if a half lacks a cluster.
pub fn halves(population: &Population) -> Option<[Population; 2]> {
    let order = Key::new("halves").stream().permutation(population.members.len());
    let halves = <[_; 2]>::from(order.split_at(order.len() / 2));
    let halves = halves.map(|half| population.with(half.iter().map(|&i| population.members[i]).collect()));
    halves.iter().all(|half| half.shares().iter().all(|&share| share > 0.0)).then_some(halves)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rival {
    /// ξ fitted on the first half.
    Fitted,
    XiOne,
    XiPaper,
    /// ξ fitted with each cluster given another's walk dimension, averaged over the rotations.
    ShuffledAlpha,
    /// The control.
    Reweighted,
}

/// A gain matters if it is so many nats, and this share of the control's KL.
const LEAST_GAIN: f64 = 0.01;
const LEAST_SHARE: f64 = 0.1;

const RIVALS: [Rival; 5] = [Rival::Fitted, Rival::XiOne, Rival::XiPaper, Rival::ShuffledAlpha, Rival::Reweighted];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Score {
    pub rival: Rival,
    /// KL(posterior ‖ tempered SGD) on the second half.
    pub kl: f64,
    pub kl_interval: Interval,
    /// KL(p ‖ t) on the second half: Fig. 3's quantity, out of sample.
    pub theory_kl: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holdout {
    /// Fitted on the first half.
    pub xi: f64,
    pub scores: Vec<Score>,
    /// The control's KL less that of the fitted rule, both on the same seeds and posterior.
    pub gain: f64,
    pub gain_interval: Interval,
    /// KL(posterior ‖ untempered SGD) on the second half.
    pub untempered_kl: f64,
    /// Whether the gain is surely above zero and large enough to matter, and tempering is nearer than none.
    pub beats_control: bool,
}

/// The two KLs of each of [`RIVALS`], and the fitted ξ.
fn score([fitting, scoring]: &[Population; 2], rule: Rule, target: &[f64]) -> ([[f64; 2]; 5], f64) {
    let (known, unseen) = (Profile::of(fitting), Profile::of(scoring));
    let with = |log_d: Vec<f64>| {
        [kl(target, &scoring.log_masses(rule.into(), &log_d)), kl(&unseen.log_shares, &unseen.theory(log_d))]
    };
    let rotate = |by: usize| {
        let mut profile = known.clone();
        profile.walks.rotate_left(by);
        with(profile.log_d(profile.choose(Choice::Fit)))
    };
    let rotated: Vec<[f64; 2]> = (1..fitting.k).map(rotate).collect();
    let xi = known.choose(Choice::Fit);
    let [fitted, one, paper] = [xi, 1.0, PAPER_XI].map(|xi| with(known.log_d(xi)));
    let shuffled = [0, 1].map(|which| mean_of(&rotated, |kls| kls[which]));
    ([fitted, one, paper, shuffled, [kl(target, &scoring.log_masses(Candidate::Reweighted, &[])), f64::NAN]], xi)
}

impl Holdout {
    pub fn of(halves: &[Population; 2], rule: Rule, posterior: &Posterior) -> Self {
        let (kls, xi) = score(halves, rule, &logs(&posterior.masses()));
        let resampled = bootstrap("holdout", RESAMPLES, |stream| {
            let halves = halves.each_ref().map(|half| half.with(stream.resample(&half.members)));
            score(&halves, rule, &posterior.perturbed(stream)).0.map(|[kl, _]| kl)
        });
        let gain = |&[fitted, .., control]: &[f64; 5]| control - fitted;
        let gain_interval = Interval::percentile(&resampled.iter().map(gain).collect::<Vec<_>>());
        let score = |(place, (rival, [kl, theory_kl])): (usize, (Rival, [f64; 2]))| Score {
            rival,
            kl,
            kl_interval: Interval::of_divergence(kl, &column(&resampled, place)),
            theory_kl,
        };
        let gain = gain(&kls.map(|[kl, _]| kl));
        let ([[fitted, _], .., [control, _]], gain_interval) = (kls, gain_interval.including(gain));
        let untempered_kl = kl(&logs(&posterior.masses()), &logs(&halves[1].shares()));
        let matters = gain >= LEAST_GAIN.max(LEAST_SHARE * control);
        let beats_control = matters && gain_interval.0 > 0.0 && fitted < untempered_kl;
        Self {
            xi,
            scores: RIVALS.into_iter().zip(kls).enumerate().map(score).collect(),
            gain,
            gain_interval,
            untempered_kl,
            beats_control,
        }
    }

    pub fn kl(&self, rival: Rival) -> f64 {
        self.scores.iter().find(|score| score.rival == rival).map_or(f64::NAN, |score| score.kl)
    }
}

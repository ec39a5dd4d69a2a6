//! Does fitting ξ help? ξ is fitted on half of the seeds and scored on the rest, beside simpler models.

use moonbayes_core::random::Key;
use moonbayes_core::stats::distance::kl;
use moonbayes_core::stats::{Estimate, bootstrap, logs, mean_of};
use serde::{Deserialize, Serialize};

use super::bootstrapped_fit::{MIN_GAIN, as_dyn, resamples_for};
use crate::analysis::clusters::posterior::{PosteriorMasses, Replicates};
use crate::analysis::clusters::smc::SmcMasses;
use crate::tempering::{Choice, ClusterProfile, Integrals, PAPER_XI, Population, Rule};

/// A fixed random split of the seeds.
pub struct Halves {
    pub fitting: Population,
    pub scoring: Population,
}

impl Halves {
    /// `None` if a half lacks a cluster.
    pub fn split(population: &Population) -> Option<Self> {
        let order = Key::new("halves").stream().permutation(population.members.len());
        let half = |indices: &[usize]| {
            let half = population.with(indices.iter().map(|&index| population.members[index]).collect());
            half.shares().iter().all(|&share| share > 0.0).then_some(half)
        };
        let (first, second) = order.split_at(order.len() / 2);
        Some(Self { fitting: half(first)?, scoring: half(second)? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldoutModel {
    /// ξ fitted on the first half.
    Fitted,
    XiOne,
    XiPaper,
    /// ξ fitted with each cluster given another's walk dimension, averaged over the rotations.
    ShuffledAlpha,
    /// The two controls, of which a rule has one.
    Reweighted,
    IntegratedControl,
}

impl HoldoutModel {
    /// The fitted ξ comes first, and the control last.
    fn all(rule: Rule) -> [Self; 5] {
        let control = if rule == Rule::Integrated { Self::IntegratedControl } else { Self::Reweighted };
        [Self::Fitted, Self::XiOne, Self::XiPaper, Self::ShuffledAlpha, control]
    }
}

/// To matter, a gain must also be this share of the control's KL.
const MIN_SHARE: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Score {
    pub rival: HoldoutModel,
    /// KL(posterior ‖ tempered SGD) on the second half.
    pub kl: Estimate,
    /// KL(p ‖ t) on the second half: Fig. 3's quantity, out of sample.
    pub theory_kl: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holdout {
    /// Fitted on the first half.
    pub xi: f64,
    pub scores: Vec<Score>,
    /// The control's KL less that of the fitted rule, both on the same seeds and posterior.
    pub gain: Estimate,
    /// KL(posterior ‖ untempered SGD) on the second half.
    pub untempered_kl: f64,
    /// Whether the gain is surely above zero and large enough to matter, and tempering is nearer than none.
    pub beats_control: bool,
}

/// One model's two divergences, as in [`Score`].
#[derive(Clone, Copy)]
struct Kls {
    posterior: f64,
    theory: f64,
}

/// One fit on the first half and scoring on the second: of the seeds themselves, or of a resample.
struct Trial {
    xi: f64,
    /// The divergences of each model in [`HoldoutModel::all`].
    kls: [Kls; 5],
}

impl Trial {
    /// `posterior` has the log masses that tempering should give.
    fn run(
        Halves { fitting, scoring }: &Halves,
        rule: Rule,
        posterior: &[f64],
        integrals: Option<&dyn Integrals>,
    ) -> Self {
        let known = ClusterProfile::from_population(fitting);
        let unseen = ClusterProfile::from_population(scoring);
        let score = |profile: &ClusterProfile, xi: f64| {
            let log_d = profile.log_d(xi);
            Kls {
                posterior: kl(posterior, &scoring.log_masses(rule.into(), &log_d, integrals)),
                theory: kl(&unseen.log_shares, &unseen.theory(log_d)),
            }
        };
        let score_rotated = |indices: usize| {
            let mut rotated = known.clone();
            rotated.walks.rotate_left(indices);
            score(&rotated, rotated.choose(Choice::Fit))
        };
        let xi = known.choose(Choice::Fit);
        let kls = HoldoutModel::all(rule).map(|rival| match rival {
            HoldoutModel::Fitted => score(&known, xi),
            HoldoutModel::XiOne => score(&known, 1.0),
            HoldoutModel::XiPaper => score(&known, PAPER_XI),
            HoldoutModel::ShuffledAlpha => {
                let rotations: Vec<Kls> = (1..fitting.k).map(score_rotated).collect();
                Kls {
                    posterior: mean_of(&rotations, |kls| kls.posterior),
                    theory: mean_of(&rotations, |kls| kls.theory),
                }
            }
            HoldoutModel::Reweighted | HoldoutModel::IntegratedControl => {
                Kls { posterior: kl(posterior, &scoring.log_masses(rule.control(), &[], integrals)), theory: f64::NAN }
            }
        });
        Self { xi, kls }
    }

    /// The KL of the fitted rule, and of the control.
    fn fitted_and_control(&self) -> [f64; 2] {
        let [fitted, .., control] = self.kls;
        [fitted.posterior, control.posterior]
    }

    fn gain(&self) -> f64 {
        let [fitted, control] = self.fitted_and_control();
        control - fitted
    }
}

impl Holdout {
    /// `smc` has the integrals, for a rule that needs them.
    pub fn score(halves: &Halves, rule: Rule, posterior: &PosteriorMasses, smc: Option<&SmcMasses>) -> Self {
        let log_masses = logs(&posterior.masses());
        let trial = Trial::run(halves, rule, &log_masses, as_dyn(&smc.map(|smc| smc.integrals(Replicates::All))));
        let resampled = bootstrap("holdout", resamples_for(2 * halves.fitting.members.len()), |stream| {
            let fitting = halves.fitting.with(stream.resample(&halves.fitting.members));
            let scoring = halves.scoring.with(stream.resample(&halves.scoring.members));
            let integrals = smc.map(|smc| smc.perturbed_integrals(Replicates::All, stream));
            let posterior = posterior.perturbed(Replicates::All, stream);
            Trial::run(&Halves { fitting, scoring }, rule, &posterior, as_dyn(&integrals))
        });
        let score = |(index, rival): (usize, HoldoutModel)| {
            let replicates: Vec<f64> = resampled.iter().map(|trial| trial.kls[index].posterior).collect();
            let Kls { posterior, theory } = trial.kls[index];
            Score { rival, kl: Estimate::bootstrap_divergence(posterior, &replicates), theory_kl: theory }
        };
        let gain = Estimate::bootstrapped(trial.gain(), &resampled.iter().map(Trial::gain).collect::<Vec<_>>());
        let untempered_kl = kl(&log_masses, &logs(&halves.scoring.shares()));
        let [fitted, control] = trial.fitted_and_control();
        let matters = gain.value >= MIN_GAIN.max(MIN_SHARE * control);
        let beats_control = matters && gain.low() > 0.0 && fitted < untempered_kl;
        let scores = HoldoutModel::all(rule).into_iter().enumerate().map(score).collect();
        Self { xi: trial.xi, scores, gain, untempered_kl, beats_control }
    }

    /// The KL of the fitted rule, and of the control.
    pub fn fitted_and_control(&self) -> [f64; 2] {
        [0, self.scores.len() - 1].map(|index| self.scores[index].kl.value)
    }
}

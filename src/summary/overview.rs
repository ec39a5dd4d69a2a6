//! What did each stage find by itself? The names here are keys of summary.json, and so are public.

use moonbayes_core::checks::Failure;
use moonbayes_core::comparison::convergence::ChainDiagnostics;
use moonbayes_core::comparison::scores::Scores;
use moonbayes_core::model::Problem;
use moonbayes_core::model::data::{FarColumn, far_from_unit_scale};
use moonbayes_core::model::network::squared_norm;
use moonbayes_core::model::noise::RegressionNoise;
use moonbayes_core::posterior::Posterior;
use moonbayes_core::reference::Basis;
use moonbayes_core::stats::convergence::Convergence;
use moonbayes_core::stats::{Estimate, mean, mean_of};
use moonbayes_core::table_notes::TableNotes;
use moonbayes_paper::analysis::{Experiment, Overheating};
use moonbayes_paper::measure::llc::{LlcDiagnostics, LlcPlan, LlcSampler};
use serde::Serialize;

use crate::settings::FORMAT;

#[derive(Serialize)]
pub struct Overview {
    pub format: i64,
    /// The program's version.
    pub version: &'static str,
    pub n: usize,
    pub features: usize,
    /// The features' names as the network sees them, and the table's columns that they are made from.
    pub feature_names: Vec<String>,
    pub feature_columns: Vec<String>,
    /// The posterior's nβ. With a learned noise it is NaN until there is a posterior.
    pub nbeta: f64,
    pub parameters: usize,
    pub sgd: Option<SgdOverview>,
    /// The convergence diagnostics of imported chains.
    pub chains: Option<ChainDiagnostics>,
    pub llc: Option<LlcOverview>,
    pub sgld: Option<SgldOverview>,
    pub smc: Option<SmcOverview>,
    /// Whether an earlier release changed the imported networks to fit the run's model.
    #[serde(skip)]
    pub is_other_model: bool,
    /// Whether the noise is what a linear fit leaves, as an earlier release chose.
    #[serde(skip)]
    pub has_guessed_noise: bool,
    /// If no posterior fits the budget: the least that one would take, in core-minutes.
    #[serde(skip)]
    pub overrun: Option<f64>,
}

/// The data, less its points.
pub struct DataOverview {
    pub features: Vec<String>,
    /// Each as the user spells it, with its training rows.
    pub classes: Vec<(String, usize)>,
    /// A regression's targets, and its noise s.
    pub targets: Vec<String>,
    pub noise: Option<RegressionNoise>,
    pub rows: usize,
    pub test_rows: Option<usize>,
    pub is_standardized: bool,
    pub notes: TableNotes,
    /// The feature and the target that are farthest from unit scale, if any is far.
    pub far_feature: Option<FarColumn>,
    pub far_target: Option<FarColumn>,
    /// The loss of the best prediction that ignores the features.
    pub baseline_loss: f64,
}

impl DataOverview {
    pub fn from_problem(Problem { data, noise, .. }: &Problem) -> Self {
        let far = |names, values| if data.scales.is_some() { None } else { far_from_unit_scale(names, values) };
        Self {
            targets: data.train.target_names.clone(),
            noise: *noise,
            rows: data.train.len(),
            features: data.train.names.clone(),
            classes: data.classes.iter().cloned().zip(data.train.sizes()).collect(),
            is_standardized: data.scales.is_some(),
            test_rows: data.test.as_ref().map(|test| test.len()),
            notes: data.notes.clone(),
            far_feature: far(&data.train.names, &data.train.features),
            far_target: far(&data.train.target_names, &data.train.targets),
            baseline_loss: data.train.baseline_loss(),
        }
    }
}

/// Means are over the seeds that did not diverge.
#[derive(Serialize)]
pub struct SgdOverview {
    pub engine: String,
    pub seeds: usize,
    pub diverged: usize,
    pub loss: f64,
    pub accuracy: f64,
    pub test_loss: f64,
    /// How many have learned nothing.
    #[serde(skip)]
    pub at_chance: usize,
}

#[derive(Serialize)]
pub struct LlcOverview {
    /// The settings that were used, which under `auto` are those that the pilot chose.
    pub sampler: LlcSampler,
    pub step: f64,
    pub steps: usize,
    pub burn_in: usize,
    pub leapfrogs: usize,
    pub localization: f64,
    pub nbeta: f64,
    /// How many solutions have an estimate.
    pub seeds: usize,
    #[serde(rename = "mean,interval")]
    pub mean: Estimate,
    #[serde(skip)]
    pub diagnostics: LlcDiagnostics,
}

#[derive(Serialize)]
pub struct SgldOverview {
    pub chains: usize,
    pub diverged: usize,
    pub mean_loss: f64,
    pub loss: Convergence,
    #[serde(skip)]
    pub overheating: Option<Overheating>,
}

/// A summary of SMC. The results are NaN unless the posterior can be trusted.
#[derive(Serialize)]
pub struct SmcOverview {
    pub replicates: usize,
    /// The particles, effort and number of stages of the last round.
    pub particles: usize,
    pub effort: f64,
    pub stages: f64,
    /// The work of all the rounds, in core-minutes.
    pub work: f64,
    #[serde(skip)]
    pub basis: Basis,
    #[serde(skip)]
    pub rhat: Option<f64>,
    /// The number of particles or independent chains in all the replicates.
    #[serde(skip)]
    pub chains: usize,
    /// Whether there are draws of the tempered posteriors.
    #[serde(skip)]
    pub has_ladder: bool,
    #[serde(skip)]
    pub ladder_failure: Option<Failure>,
    /// The number of draws from the posterior.
    pub draws: usize,
    pub effective_draws: usize,
    pub log_evidence: Estimate,
    pub mean_loss: Estimate,
    pub mean_squared_norm: f64,
    /// The predictive scores at the test points, or else at the training points.
    pub scores: Option<Scores>,
}

impl Overview {
    /// Whether at least 90% of the solutions have learned nothing. No other result about them is then reported.
    pub fn has_learned_nothing(&self) -> bool {
        self.sgd.as_ref().is_some_and(|sgd| sgd.at_chance > 0 && 10 * sgd.at_chance >= 9 * (sgd.seeds - sgd.diverged))
    }

    /// With nothing yet of SMC or of the run's past. `engine` is that of the solutions, if there are any.
    pub fn from_experiment(experiment: &Experiment, llc: Option<&LlcPlan>, engine: Option<String>) -> Self {
        let Experiment { solutions, diverged, llcs, .. } = experiment;
        let values: Vec<f64> = llcs.iter().map(|estimate| estimate.llc).filter(|llc| !llc.is_nan()).collect();
        let llc = if llcs.is_empty() { None } else { llc };
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            n: experiment.problem.n(),
            features: experiment.problem.network.inputs(),
            feature_names: experiment.problem.data.train.names.clone(),
            feature_columns: experiment.problem.data.notes.sources(&experiment.problem.data.train.names),
            nbeta: experiment
                .posterior
                .map(Posterior::nbeta)
                .or(experiment.problem.temperature().fixed())
                .unwrap_or(f64::NAN),
            parameters: experiment.problem.network.dim(),
            sgd: engine.map(|engine| SgdOverview {
                engine,
                seeds: solutions.len() + diverged,
                diverged: *diverged,
                loss: mean_of(solutions, |solution| solution.loss),
                accuracy: mean_of(solutions, |solution| solution.accuracy),
                test_loss: mean_of(solutions, |solution| solution.test_loss),
                at_chance: experiment.at_chance(),
            }),
            chains: ChainDiagnostics::from_draws(experiment.problem, &experiment.sgd),
            llc: llc.map(|plan| LlcOverview {
                sampler: plan.settings.sampler,
                step: plan.settings.step,
                steps: plan.settings.steps,
                burn_in: plan.settings.burn_in,
                leapfrogs: plan.settings.leapfrogs,
                localization: plan.settings.localization,
                nbeta: plan.nbeta(experiment.problem.n()),
                seeds: llcs.len(),
                mean: match llcs[..] {
                    [one] => Estimate::normal(one.llc, one.standard_error),
                    _ => Estimate::t_interval(&values),
                },
                diagnostics: LlcDiagnostics::from_estimates(llcs, experiment.problem.parameters()),
            }),
            sgld: SgldOverview::from_experiment(experiment),
            smc: None,
            is_other_model: false,
            has_guessed_noise: false,
            overrun: None,
        }
    }
}

impl SgldOverview {
    fn from_experiment(experiment: &Experiment) -> Option<Self> {
        let draws = &experiment.sgld;
        let diverged = experiment.diverged_chains;
        let chains = draws.groups() + diverged;
        if chains == 0 {
            return None;
        }
        let overheating = experiment.overheating();
        let mut loss = Convergence::from_chains(&draws.by_group(&draws.losses));
        loss.converged &= diverged == 0 && overheating.is_none();
        Some(Self { chains, diverged, mean_loss: mean(&draws.losses), loss, overheating })
    }
}

impl SmcOverview {
    pub fn from_posterior(posterior: &Posterior) -> Self {
        let reference = posterior.reference();
        let round = &posterior.sampled().draws.round;
        let draws = &reference.posterior().draws;
        let trusted = posterior.is_trusted().then_some(posterior);
        let withheld = Estimate::normal(f64::NAN, f64::NAN);
        Self {
            replicates: reference.replicates.len(),
            particles: round.particles,
            effort: round.effort,
            stages: mean_of(reference.replicates, |replicate| replicate.stages as f64),
            work: posterior.sampled().spent(),
            basis: posterior.basis(),
            rhat: posterior.rhat(),
            chains: reference.replicates.len() * round.population(),
            has_ladder: reference.has_ladder,
            ladder_failure: posterior.ladder_failure(),
            draws: draws.len(),
            effective_draws: draws.effective(),
            log_evidence: trusted.map_or(withheld, Posterior::log_evidence),
            mean_loss: trusted.map_or(withheld, Posterior::mean_loss),
            mean_squared_norm: trusted.map_or(f64::NAN, |_| mean_of(&draws.networks, |weights| squared_norm(weights))),
            scores: trusted.map(Posterior::scores),
        }
    }
}

//! What did each stage find by itself? The names here are keys of summary.json, and so are public.

use serde::Serialize;

use super::convergence::ChainDiagnostics;
use super::experiment::Experiment;
use super::reference::Reference;
use super::suspects;
use crate::doubt::{Cause, Doubt, Missing};
use crate::engine;
use crate::measure::llc::{self, LlcSampler};
use crate::measure::solution::Provenance;

use crate::model::Problem;
use crate::model::data::TableNotes;
use crate::model::network::squared_norm;
use crate::settings::FORMAT;
use crate::stats::convergence::Convergence;
use crate::stats::{Interval, log_sum_exp, mean, mean_of, quantile, standard_error};

#[derive(Debug, Serialize)]
pub struct Overview {
    pub format: i64,
    /// The program's.
    pub version: &'static str,
    pub n: usize,
    pub features: usize,
    /// The posterior's.
    pub nbeta: f64,
    pub parameters: usize,
    pub sgd: Option<SgdOverview>,
    /// Of imported chains.
    pub chains: Option<ChainDiagnostics>,
    pub llc: Option<LlcOverview>,
    pub sgld: Option<SgldOverview>,
    pub smc: Option<SmcOverview>,
}

/// The data, less its points.
pub struct DataOverview {
    pub features: Vec<String>,
    /// Each as the user spells it, with its training rows.
    pub classes: Vec<(String, usize)>,
    /// A regression's, and its noise s.
    pub targets: Vec<String>,
    pub noise: Option<f64>,
    pub rows: usize,
    pub test_rows: Option<usize>,
    pub is_standardized: bool,
    pub notes: TableNotes,
}

impl From<&Problem> for DataOverview {
    fn from(Problem { data, network, .. }: &Problem) -> Self {
        Self {
            targets: data.train.target_names.clone(),
            noise: network.likelihood.noise(),
            rows: data.train.len(),
            features: data.train.names.clone(),
            classes: data.classes.iter().cloned().zip(data.train.sizes()).collect(),
            is_standardized: data.scales.is_some(),
            test_rows: data.test.as_ref().map(|test| test.len()),
            notes: data.notes.clone(),
        }
    }
}

/// Means are over the seeds that did not diverge.
#[derive(Debug, Serialize)]
pub struct SgdOverview {
    pub engine: String,
    pub seeds: usize,
    pub diverged: usize,
    pub loss: f64,
    pub accuracy: f64,
    pub test_loss: f64,
}

#[derive(Debug, Serialize)]
pub struct LlcOverview {
    pub sampler: LlcSampler,
    pub localization: f64,
    pub nbeta: f64,
    pub mean: f64,
    pub interval: Interval,
}

#[derive(Debug, Serialize)]
pub struct SgldOverview {
    pub chains: usize,
    pub diverged: usize,
    pub mean_loss: f64,
    pub loss: Convergence,
}

#[derive(Debug, Serialize)]
pub struct SmcOverview {
    pub replicates: usize,
    pub particles: usize,
    pub stages: f64,
    /// The log of the replicates' mean Z, which is the unbiased one, with the likelihood's constant.
    pub log_evidence: f64,
    pub log_evidence_se: f64,
    pub mean_loss: f64,
    pub mean_loss_se: f64,
    pub mean_squared_norm: f64,
}

impl Overview {
    pub fn of(experiment: &Experiment, engine: Option<String>) -> Self {
        let Experiment { settings, solutions, diverged, llcs, .. } = experiment;
        let values: Vec<f64> = llcs.iter().map(|estimate| estimate.llc).filter(|llc| !llc.is_nan()).collect();
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            n: experiment.problem.n(),
            features: experiment.problem.network.inputs(),
            nbeta: experiment.problem.nbeta(),
            parameters: experiment.problem.network.dim(),
            sgd: engine.map(|engine| SgdOverview {
                engine,
                seeds: solutions.len() + diverged,
                diverged: *diverged,
                loss: mean_of(solutions, |solution| solution.loss),
                accuracy: mean_of(solutions, |solution| solution.accuracy),
                test_loss: mean_of(solutions, |solution| solution.test_loss),
            }),
            chains: ChainDiagnostics::of(experiment.problem, &experiment.sgd),
            llc: llcs.first().map(|_| LlcOverview {
                sampler: settings.llc.sampler,
                localization: settings.llc.localization,
                nbeta: settings.llc.nbeta_for(experiment.engine),
                mean: mean(&values),
                interval: Interval::of_mean(&values),
            }),
            sgld: Some(SgldOverview::of(experiment)).filter(|sgld| sgld.chains > 0),
            smc: experiment.reference.as_ref().map(|reference| SmcOverview::of(experiment.problem, reference)),
        }
    }

    pub fn doubts(&self, experiment: &Experiment) -> Vec<Doubt> {
        let mut doubts = suspects::of_data(&experiment.problem.data);
        doubts.extend(experiment.is_other_model.then_some(Doubt::EarlierImport));
        if let Some(ChainDiagnostics { rhat, ess, draws, .. }) =
            self.chains.filter(|chains| chains.rhat > 1.05 || 2 * chains.effective() < chains.draws)
        {
            doubts.push(Doubt::ChainsUnmixed { rhat, ess, draws });
        }
        if let Some(SgdOverview { seeds, diverged: count @ 1.., .. }) = self.sgd {
            doubts.push(Doubt::SeedsDiverged {
                count,
                of: seeds,
                cause: suspects::cause(experiment.settings, experiment.provenance, Cause::Rate),
            });
        }
        // Too high a rate often kills every unit, which leaves the weights finite.
        if let count @ 1.. = experiment.at_chance() {
            doubts.push(Doubt::SeedsAtChance {
                count,
                of: experiment.solutions.len(),
                cause: suspects::cause(experiment.settings, experiment.provenance, Cause::Epochs),
            });
        }
        if let Some(SgldOverview { chains: of, diverged: chains @ 1.., .. }) = self.sgld {
            doubts.push(Doubt::SgldDiverged { chains, of });
        }
        doubts.extend(overheating(experiment));
        if let Some(smc) = self.smc.as_ref().filter(|smc| smc.log_evidence_se > 0.5 || smc.replicates < 2) {
            doubts.push(Doubt::SmcUncertain { error: smc.log_evidence_se });
        }
        doubts.extend(llc::doubts(&experiment.llcs, self.parameters));
        doubts
    }
}

/// Chains whose step is too long settle, and pass every test of mixing, at a loss that the posterior does not have.
pub fn overheating(experiment: &Experiment) -> Option<Doubt> {
    let (losses, loss) = (experiment.sgld.by_group(&experiment.sgld.losses), mean(&experiment.sgld.losses));
    let highest = experiment.posterior().map(|draws| quantile(&draws.losses, 0.995));
    if highest.is_some_and(|highest| loss <= highest) {
        return None;
    }
    // Chains that are still coming down from a poor start are not overheated.
    let starts: Vec<&[f32]> = experiment.chains.iter().map(|chain| &chain.start[..]).collect();
    let at_start = engine::losses(experiment.engine, &starts).into_iter();
    let ceiling = 2.0 * at_start.fold(experiment.problem.data.train.chance_loss(), f64::max);
    let settled = || highest.is_some() && Convergence::of(&losses).rhat < 1.1;
    (loss > ceiling || settled()).then_some(Doubt::SgldOverheated { loss, expected: highest.unwrap_or(ceiling) })
}

/// What a comparison has to do without.
pub fn omissions(experiment: &Experiment) -> Vec<Doubt> {
    // A posterior by itself is a whole result, and lacks only what it was asked for.
    let is_alone = experiment.reference.is_some() && experiment.solutions.len() + experiment.diverged == 0;
    let omissions = [
        (!is_alone && experiment.llcs.is_empty(), Doubt::StageMissing(Missing::Llc)),
        (!is_alone && experiment.chains.len() + experiment.diverged_chains == 0, Doubt::StageMissing(Missing::Sgld)),
        (experiment.reference.is_none(), Doubt::StageMissing(Missing::Smc)),
        (
            experiment.reference.as_ref().is_some_and(|reference| {
                experiment.settings.smc.coldest > reference.rungs.last().map(|rung| rung.nbeta)
            }),
            Doubt::StageMissing(Missing::Colder),
        ),
        (experiment.provenance == Provenance::Imported, Doubt::Imported),
    ];
    omissions.into_iter().filter_map(|(holds, doubt)| holds.then_some(doubt)).collect()
}

impl SgldOverview {
    fn of(experiment: &Experiment) -> Self {
        let (draws, diverged) = (&experiment.sgld, experiment.diverged_chains);
        let mut loss = Convergence::of(&draws.by_group(&draws.losses));
        loss.converged &= diverged == 0 && overheating(experiment).is_none();
        Self { chains: draws.groups() + diverged, diverged, mean_loss: mean(&draws.losses), loss }
    }
}

impl SmcOverview {
    fn of(problem: &Problem, reference: &Reference) -> Self {
        let (replicates, posterior) = (&reference.replicates, &reference.posterior().draws);
        let evidences: Vec<f64> = replicates
            .iter()
            .map(|replicate| replicate.log_evidence + problem.n() as f64 * problem.network.likelihood.log_constant())
            .collect();
        let losses: Vec<f64> = posterior.by_group(&posterior.losses).iter().map(|losses| mean(losses)).collect();
        Self {
            replicates: replicates.len(),
            particles: reference.particles(),
            stages: mean_of(replicates, |replicate| replicate.stages as f64),
            log_evidence: log_sum_exp(&evidences) - libm::log(evidences.len() as f64),
            log_evidence_se: standard_error(&evidences),
            mean_loss: mean(&losses),
            mean_loss_se: standard_error(&losses),
            mean_squared_norm: mean_of(&posterior.networks, |weights| squared_norm(weights)),
        }
    }
}

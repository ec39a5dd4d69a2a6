//! The posterior over a problem's networks: what it predicts, and comparisons with it.

use std::sync::{Arc, OnceLock};

use ndarray::{Array2, ArrayView2};

use super::{Model, Posterior, Tempered};
use crate::comparison::distance::MAX_DRAWS_PER_CURVE_POINT;
use crate::comparison::scores::Scores;
use crate::comparison::{ComparedSample, Comparison, Predicted, matching};
use crate::engine::{Accelerator, Engine, EngineKind, Gpu, method_losses};
use crate::ensemble::Ensemble;
use crate::error::{Result, require};
use crate::free_energy::FreeEnergy;
use crate::free_energy::evidence::Passes;
use crate::kernel::Rotation;
use crate::model::Problem;
use crate::model::data::features;
use crate::parallel::once;
use crate::random::Key;
use crate::reference::Rung;
use crate::sample::draws::Draws;
use crate::sample::method::{Form, Method};
use crate::sample::noises::Noises;
use crate::sampler::{self, Density, Particles, Round, Sampler, SmcSettings};
use crate::stats::{Estimate, Interval, quantile};
use crate::two_sample::Answer;

/// The networks of a [`Problem`], as the model of a [`Posterior`].
pub struct Networks {
    problem: Arc<Problem>,
    engine_kind: EngineKind,
    engine: Box<dyn Engine + Send>,
    gpu: Option<Gpu>,
    // Each of these is worked out when it is first needed.
    accelerator: OnceLock<Box<dyn Accelerator>>,
    rotated: OnceLock<Option<Rotated>>,
    predicted: OnceLock<Arc<Predicted>>,
    scores: OnceLock<Scores>,
    floor: OnceLock<Option<Comparison>>,
    prior_draws: OnceLock<Vec<Particles>>,
}

/// The problem as the sampler sees it, with its features turned to their principal axes.
struct Rotated {
    rotation: Rotation,
    problem: Problem,
    engine: Box<dyn Engine + Send>,
}

impl Networks {
    #[doc(hidden)]
    pub fn new(problem: Arc<Problem>, engine: EngineKind) -> Self {
        Self {
            engine: engine.build(&problem.network, &problem.data.train),
            engine_kind: engine,
            problem,
            gpu: None,
            accelerator: OnceLock::new(),
            rotated: OnceLock::new(),
            predicted: OnceLock::new(),
            scores: OnceLock::new(),
            floor: OnceLock::new(),
            prior_draws: OnceLock::new(),
        }
    }

    /// With a GPU, the rounds of the sampler run there. The checks and all that follows stay on the CPU.
    #[doc(hidden)]
    pub fn on(self, gpu: Option<Gpu>) -> Self {
        Self { gpu, ..self }
    }

    fn rotated(&self) -> Option<&Rotated> {
        let rotate = || {
            let (rotation, problem) = Rotation::to_principal_axes(&self.problem)?;
            Some(Rotated { rotation, engine: self.engine_kind.build(&problem.network, &problem.data.train), problem })
        };
        once(&self.rotated, rotate).as_ref()
    }
}

impl Model for Networks {
    fn density(&self) -> Density<'_> {
        Density::for_problem(&self.problem, &*self.engine)
    }

    fn sampler(&self, round: Round) -> Sampler<'_> {
        match self.rotated() {
            Some(Rotated { rotation, problem, engine }) => {
                Sampler::new(Density::for_problem(problem, &**engine), Some(rotation), round)
            }
            None => Sampler::new(self.density(), None, round),
        }
    }

    fn fastest_sampler(&self, round: Round) -> Result<Sampler<'_>> {
        let Some(gpu) = &self.gpu else { return Ok(self.sampler(round)) };
        let accelerator = match self.accelerator.get() {
            Some(accelerator) => accelerator,
            None => {
                let problem = self.rotated().map_or(&*self.problem, |rotated| &rotated.problem);
                let loaded = gpu.load(&problem.network, &problem.data.train)?;
                self.accelerator.get_or_init(|| loaded)
            }
        };
        Ok(self.sampler(round).on(&**accelerator))
    }
}

impl Problem {
    /// Samples the posterior, with more work until its draws pass their checks, and then narrows its evidence. The same
    /// settings give the same draws, which are also the command's. The work runs on rayon's current thread pool.
    ///
    /// # Errors
    /// If a setting is out of range, or the budget ends before the posterior passes its checks.
    pub fn sample(&self, settings: &SmcSettings) -> Result<Posterior> {
        self.sample_unchecked(settings)?.checked()
    }

    /// As [`Self::sample`], but it also returns a posterior that fails its [checks](Posterior::checks), whose numbers
    /// may be wrong by more than their errors.
    ///
    /// # Errors
    /// If a setting is out of range, or the budget is too small for any posterior.
    pub fn sample_unchecked(&self, settings: &SmcSettings) -> Result<Posterior> {
        Posterior::sample_unchecked(Networks::new(Arc::new(self.clone()), EngineKind::default()), settings)
    }

    /// As [`Self::sample`], on a GPU. Start the settings from [`SmcSettings::for_gpu`].
    ///
    /// # Errors
    /// As [`Self::sample`]; and if the GPU cannot serve this problem, gives other gradients than the CPU, or fails.
    pub fn sample_on(&self, gpu: &Gpu, settings: &SmcSettings) -> Result<Posterior> {
        self.sample_unchecked_on(gpu, settings)?.checked()
    }

    /// As [`Self::sample_unchecked`], on a GPU.
    ///
    /// # Errors
    /// As [`Self::sample_unchecked`]; and if the GPU cannot serve this problem, gives other gradients than the CPU, or fails.
    pub fn sample_unchecked_on(&self, gpu: &Gpu, settings: &SmcSettings) -> Result<Posterior> {
        let networks = Networks::new(Arc::new(self.clone()), EngineKind::Gpu).on(Some(gpu.clone()));
        Posterior::sample_unchecked(networks, settings)
    }
}

/// What a sample of networks predicts. Each array has a row for each point, and a column for each class or target.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Predictions {
    /// Each class's mean probability, or each target's mean in its own units.
    pub mean: Array2<f64>,
    /// The standard deviation of each prediction between the networks.
    pub spread: Array2<f64>,
    /// For regression, the standard deviation of a new observation: the spread with the noise.
    pub standard_deviation: Option<Array2<f64>>,
}

impl Predictions {
    /// Converts an ensemble's predictions from the units that the network sees to the original ones.
    #[doc(hidden)]
    pub fn from_ensemble(problem: &Problem, ensemble: &Ensemble) -> Self {
        let shape = (ensemble.spread.len(), ensemble.mean.len());
        // Two classes that share one logit share its deviation too.
        let deviation = |point: usize, output: usize| ensemble.deviations[output % ensemble.deviations.len()][point];
        let scale = |output: usize| problem.data.target_scale(output);
        let with_noise = |(point, target)| scale(target).deviation() * ensemble.deviation_with_noise(target, point);
        Self {
            mean: Array2::from_shape_fn(shape, |(point, output)| scale(output).restore(ensemble.mean[output][point])),
            spread: Array2::from_shape_fn(shape, |(point, output)| {
                scale(output).deviation() * deviation(point, output)
            }),
            standard_deviation: problem.noise.map(|_| Array2::from_shape_fn(shape, with_noise)),
        }
    }
}

impl Posterior {
    /// The problem that this is the posterior of.
    pub fn problem(&self) -> &Problem {
        &self.model.problem
    }

    /// The posterior predictive distribution at `points`, which are a row each, in the units of the problem's features.
    ///
    /// # Errors
    /// If there are no points, they have another number of features, or a value is not finite.
    pub fn predict(&self, points: ArrayView2<f64>) -> Result<Predictions> {
        let problem = self.problem();
        let inputs = problem.network.inputs();
        require!(points.ncols() == inputs, "the points have {} features, and the problem has {inputs}", points.ncols());
        require!(points.nrows() > 0, "there are no points to predict at");
        let points = features(&points.to_owned(), problem.data.scales.as_deref());
        require!(points.iter().all(|x| x.is_finite()), "the points have a NaN, or a value too large for an f32");
        let columns: Vec<f32> = points.t().iter().copied().collect();
        let reference = self.reference();
        let draws = &reference.posterior().draws;
        let ensemble =
            Ensemble::evaluate(&problem.network, &draws.networks, &columns).with_noises(&draws.noises(problem));
        Ok(Predictions::from_ensemble(problem, &ensemble))
    }

    /// The standard deviation of a regression's noise, in the units that the network sees. If it is learned, this is its
    /// posterior's median and central 95%.
    pub fn noise(&self) -> Option<Estimate> {
        let noises = self.noises();
        let interval = Interval(quantile(&noises, 0.025), quantile(&noises, 0.975));
        (!noises.is_empty()).then(|| Estimate::new(self.problem().noise_at(self.nbeta()), interval))
    }

    /// The noise that goes with each of the [draws](Self::draws). It is empty for classes.
    pub fn noises(&self) -> Vec<f64> {
        if self.problem().noise.is_none() {
            return Vec::new();
        }
        self.sampled.reference().nbetas.iter().map(|&nbeta| self.problem().noise_at(nbeta)).collect()
    }

    /// Compares a `Sample` of networks, or of predictions, with the posterior.
    ///
    /// A regression's sample that has no noise of its own is scored with the posterior's. If the posterior fails its checks, the answer is undecided
    /// and no fault is named.
    ///
    /// # Errors
    /// If the sample was made for a problem of another shape.
    pub fn compare(&self, sample: &impl AsRef<Method>) -> Result<Comparison> {
        let method = sample.as_ref();
        let problem = self.problem();
        method.check_fits(problem)?;
        let draws = Draws::from_method(method, &method_losses(&*self.model.engine, method));
        Ok(self.compare_sample(&ComparedSample::from_method(problem, method, &draws, self.nbeta())))
    }

    /// How well the posterior itself predicts the labels of the test points or, without any, of the training points.
    pub fn scores(&self) -> Scores {
        once(&self.model.scores, || self.side(&self.reference().posterior().draws).scores()).clone()
    }

    /// One half of the posterior's replicates compared with the other, which shows what sampling error alone gives.
    /// `None` with a single replicate.
    pub fn floor(&self) -> Option<&Comparison> {
        let compare = || {
            Comparison::floor(self.problem(), self.reference().posterior())
                .map(|floor| self.withdrawn_unless_trusted(floor))
        };
        once(&self.model.floor, compare).as_ref()
    }
}

#[doc(hidden)]
impl Posterior {
    pub fn free_energy(&self) -> FreeEnergy {
        let passes_agree =
            Passes::read(self.density(), self.sampled.best_passes()).is_some_and(|passes| passes.agree());
        FreeEnergy::estimate(self.problem(), &self.reference(), self.log_evidence(), self.noise(), passes_agree)
    }

    /// The posterior's own `draws`, as a side of a comparison.
    pub fn side<'a>(&'a self, draws: &'a Draws<'a>) -> ComparedSample<'a> {
        let problem = self.problem();
        let predicted =
            once(&self.model.predicted, || ComparedSample::from_reference(problem, draws).predicted).clone();
        ComparedSample { problem, draws, form: Form::Weights, method: None, noises: draws.noises(problem), predicted }
    }

    /// Any other networks, as a side of a comparison. They are given the posterior's noise.
    pub fn sample_from_networks<'a>(&'a self, draws: &'a Draws<'a>) -> ComparedSample<'a> {
        ComparedSample::new(self.problem(), draws, Form::Weights, Noises::shared(self.problem(), self.nbeta()))
    }

    /// The posterior as a row among methods: it has scores, and no difference from itself.
    pub fn compare_itself(&self) -> Comparison {
        let exactly = Estimate::without_interval;
        Comparison {
            answer: Answer::Yes,
            distance: exactly(0.0),
            spread_ratio: exactly(1.0),
            ..Comparison::without_reference(&self.side(&self.reference().posterior().draws))
        }
    }

    pub fn compare_sample(&self, sample: &ComparedSample) -> Comparison {
        let mut comparison = self.compare_without_match(sample);
        if comparison.mean_loss.is_finite() && self.reference().has_ladder {
            let found = matching::find(&self.rungs_from_prior(), &sample.draws.losses, comparison.effective_draws);
            comparison.matched_nbeta = found.map_or(Estimate::without_interval(f64::INFINITY), |found| found.nbeta);
            comparison.matched_rung = found.map(|found| found.rung);
        }
        comparison
    }

    /// Draws at the nβ that a comparison found to match.
    pub fn matched(&self, comparison: &Comparison) -> Result<Option<Tempered>> {
        let rung = self.rungs_from_prior().into_iter().find(|rung| Some(rung.nbeta) == comparison.matched_rung);
        rung.map(|rung| self.tempered_from(&rung, comparison.matched_nbeta.value)).transpose()
    }

    /// A few draws from the prior, which give each statistic a worst case to compare with.
    pub fn few_prior_draws(&self) -> Draws<'_> {
        self.prior_rung().draws.thinned(MAX_DRAWS_PER_CURVE_POINT)
    }

    pub fn compare_prior(&self) -> Comparison {
        self.compare_without_match(&self.sample_from_networks(&self.few_prior_draws()))
    }

    /// The prior, which is the rung at nβ = 0, and then every other.
    pub fn rungs_from_prior(&self) -> Vec<Rung<'_>> {
        [self.prior_rung()].into_iter().chain(self.reference().rungs).collect()
    }

    fn compare_without_match(&self, sample: &ComparedSample) -> Comparison {
        self.withdrawn_unless_trusted(Comparison::between(sample, &self.side(&self.reference().posterior().draws)))
    }

    fn withdrawn_unless_trusted(&self, mut comparison: Comparison) -> Comparison {
        if !self.is_trusted() {
            comparison.withdraw();
        }
        comparison
    }

    /// As many draws from the prior as any other rung has.
    fn prior_rung(&self) -> Rung<'_> {
        let draw = || {
            let Density { engine, prior, .. } = self.density();
            let reference = self.reference();
            let count = reference.rungs[0].draws.group_sizes()[0];
            let group = |index| sampler::draw_from_prior(engine, prior, count, Key::new("prior rung").with(index));
            (0..reference.replicates.len() as u64).map(group).collect()
        };
        Rung::from_replicates(0.0, once::<Vec<Particles>>(&self.model.prior_draws, draw), 1)
    }
}

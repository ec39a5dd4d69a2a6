//! How far is each of several methods from one posterior, and which way does it err?

use serde::{Deserialize, Serialize};

use super::convergence::{self, ChainDiagnostics};
use super::direct::{Answer, FOLDS, TwoSample, matching};
use super::distance::{MOST, MOST_ON_A_CURVE, Sample, between};
use super::predictive::scores::Scores;
use super::reference::{Reference, Rung};
use super::spaces::Spaces;
use crate::doubt::Doubt;
use crate::dynamics::smc::Particles;
use crate::engine::{Engine, losses, predictions};
use crate::measure::prediction::Ensemble;
use crate::model::Problem;
use crate::model::data::{Dataset, SCORED};
use crate::model::draws::{Draws, identity};
use crate::model::method::{Form, Method};
use crate::random::Key;
use crate::stats::{Interval, mean};

/// A method is too narrow or too wide if its spread ratio is surely past this factor.
const SPREAD: f64 = 1.1;
/// It is off centre if its mean is surely this far from the posterior's, in units of the posterior's spread.
const OFFSET: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Weights,
    Predictions,
    /// The run's own solutions or SGLD chains.
    Run,
    /// Half of the posterior's replicates, against the other half.
    Floor,
    Prior,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    TooNarrow,
    TooWide,
    OffCentre,
}

/// One sample against the posterior. The names are keys of summary.json, and what does not apply is NaN.
#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub kind: Kind,
    /// Those that were judged, those that were given, and how many independent ones they are worth.
    pub draws: usize,
    pub given_draws: usize,
    pub effective_draws: usize,
    /// The best and the worst place that the intervals of the distances allow, from 1.
    pub rank: Option<[usize; 2]>,
    pub answer: Answer,
    pub tv: f64,
    pub tv_interval: Interval,
    pub distance: f64,
    pub distance_interval: Interval,
    pub spread_ratio: f64,
    pub spread_ratio_interval: Interval,
    pub offset: f64,
    pub offset_interval: Interval,
    pub errs: Vec<Fault>,
    pub predictive_tv: f64,
    pub predictive_tv_interval: Interval,
    pub log_loss: f64,
    pub log_loss_interval: Interval,
    /// The mean training loss.
    pub mean_loss: f64,
    /// Infinite if the losses lie below the coldest rung's.
    pub matched_nbeta: f64,
    pub matched_nbeta_interval: Interval,
    pub rhat: f64,
    pub ess: f64,
}

/// The posterior, made ready to have samples held against it.
pub struct Yardstick<'a> {
    problem: &'a Problem,
    engine: &'a dyn Engine,
    reference: &'a Reference<'a>,
    prior: Vec<Particles>,
    points: Dataset,
    sample: Sample,
    ensemble: Ensemble,
}

/// What a draw of this form predicts at these rows of the judged `points`.
fn predictor(problem: &Problem, points: &Dataset, form: Form, rows: Vec<usize>) -> impl Fn(&[f32]) -> Vec<f32> + Sync {
    let columns = points.select(&rows).columns();
    move |draw| match form {
        Form::Weights => predictions(&problem.network, draw, &columns),
        Form::Predictions => draw.chunks(points.len()).flat_map(|output| rows.iter().map(|&row| output[row])).collect(),
    }
}

/// Copies of a draw get the same noise.
fn with_noise(predict: impl Fn(&[f32]) -> Vec<f32> + Sync, deviation: f64) -> impl Fn(&[f32]) -> Vec<f32> + Sync {
    move |draw| {
        let mut stream = Key::new("rounding").with(identity(draw)).stream();
        predict(draw).into_iter().map(|value| value + (deviation * stream.normal()) as f32).collect()
    }
}

fn sample_and_ensemble(problem: &Problem, points: &Dataset, draws: &Draws, form: Form) -> (Sample, Ensemble) {
    let [scored, all] =
        [SCORED, usize::MAX].map(|most| predictor(problem, points, form, (0..points.len().min(most)).collect()));
    (Sample::of(draws, MOST, &scored), Ensemble::pooling(problem.network.likelihood, &draws.networks, |draw| all(draw)))
}

impl<'a> Yardstick<'a> {
    pub fn new(problem: &'a Problem, engine: &'a dyn Engine, reference: &'a Reference<'a>) -> Self {
        let points = problem.data.judged_points();
        let (sample, ensemble) = sample_and_ensemble(problem, &points, &reference.posterior().draws, Form::Weights);
        Self {
            problem,
            engine,
            reference,
            prior: reference.draw_prior(engine, &problem.prior),
            points,
            sample,
            ensemble,
        }
    }

    pub fn of_method(&self, method: &Method) -> Row {
        let (kind, losses) = match method.form {
            Form::Weights => (Kind::Weights, losses(self.engine, &method.members().collect::<Vec<_>>())),
            Form::Predictions => (Kind::Predictions, vec![f64::NAN; method.draws]),
        };
        Row {
            given_draws: method.given,
            ..self.of_rounded(&method.name, kind, &Draws::of_method(method, &losses), method.rounding)
        }
    }

    /// The prior's row and, with two replicates, the floor's.
    pub fn scale(&self) -> Vec<Row> {
        let posterior = self.reference.posterior();
        let floor = posterior.draws.halves().map(|[first, second]| {
            let (sample, ensemble) = sample_and_ensemble(self.problem, &self.points, &second, Form::Weights);
            // As in the check of agreement, every fold has a block of every replicate.
            let other = Rung { nbeta: posterior.nbeta, draws: second.in_blocks(FOLDS) };
            let test = |effective| TwoSample::of_networks(self.problem, &first.in_blocks(FOLDS), effective, &other);
            self.row("floor", Kind::Floor, &first, (&sample, &ensemble), test)
        });
        let prior = Rung::of(0.0, &self.prior).draws.thinned(MOST_ON_A_CURVE);
        floor.into_iter().chain([self.of("prior", Kind::Prior, &prior)]).collect()
    }

    pub fn of(&self, name: &str, kind: Kind, draws: &Draws) -> Row {
        self.of_rounded(name, kind, draws, 0.0)
    }

    /// A classifier can tell predictions from the posterior's by their `rounding` alone. So both sides get noise that
    /// drowns it, which can only hide differences.
    fn of_rounded(&self, name: &str, kind: Kind, draws: &Draws, rounding: f64) -> Row {
        let (posterior, noise) = (self.reference.posterior(), 2.0 * rounding);
        let test = |effective| {
            if kind != Kind::Predictions {
                return TwoSample::of_networks(self.problem, draws, effective, posterior);
            }
            let rows = Key::new("spaces").stream().subset(self.points.len(), Spaces::points(&self.problem.network));
            let [own, theirs] = [Form::Predictions, Form::Weights]
                .map(|form| with_noise(predictor(self.problem, &self.points, form, rows.clone()), noise));
            TwoSample::of_predictions((draws, &own), effective, (posterior, &theirs))
        };
        let mut row = self.row(name, kind, draws, (&self.sample, &self.ensemble), test);
        if row.answer == Answer::Yes && noise > mean(&self.ensemble.spread) {
            row.answer = Answer::Undecided;
        }
        if [Kind::Weights, Kind::Run].contains(&kind) && row.mean_loss.is_finite() {
            let prior = Rung::of(0.0, &self.prior);
            let ladder: Vec<&Rung> = [&prior].into_iter().chain(&self.reference.rungs).collect();
            let found = matching::find(&ladder, &draws.losses, row.effective_draws);
            (row.matched_nbeta, row.matched_nbeta_interval) =
                found.map_or((f64::INFINITY, Interval::UNDEFINED), |(found, _)| (found.nbeta, found.interval));
        }
        row
    }

    /// `test` is given how many independent draws these are worth.
    fn row(
        &self,
        name: &str,
        kind: Kind,
        draws: &Draws,
        against: (&Sample, &Ensemble),
        test: impl Fn(usize) -> TwoSample,
    ) -> Row {
        let (problem, points, form) =
            (self.problem, &self.points, if kind == Kind::Predictions { Form::Predictions } else { Form::Weights });
        let some = Key::new("judged points").stream().subset(points.len().min(SCORED), convergence::POINTS);
        let chains = ChainDiagnostics::in_predictions(draws, &predictor(problem, points, form, some));
        let effective = chains.map_or_else(|| draws.families().len(), |chains| chains.effective());
        let (test, (sample, ensemble)) = (test(effective), sample_and_ensemble(problem, points, draws, form));
        let ([distance, spread], offset) = (between(&sample, against.0), sample.offset(against.0));
        let (gaps, predict) =
            (ensemble.distances(against.1), predictor(problem, points, form, (0..points.len()).collect()));
        let scores = Scores::of(problem, points, &ensemble, &draws.networks, |draw| predict(draw));
        let faults = [
            (spread.1.1 < 1.0 / SPREAD, Fault::TooNarrow),
            (spread.1.0 > SPREAD, Fault::TooWide),
            (offset.1.0 > OFFSET, Fault::OffCentre),
        ];
        Row {
            name: name.to_owned(),
            kind,
            draws: draws.len(),
            given_draws: draws.len(),
            effective_draws: effective,
            rank: None,
            answer: test.answer(effective),
            tv: test.tv(),
            tv_interval: test.interval(),
            distance: distance.0,
            distance_interval: distance.1,
            spread_ratio: spread.0,
            spread_ratio_interval: spread.1,
            offset: offset.0,
            offset_interval: offset.1,
            errs: faults.into_iter().filter_map(|(holds, fault)| holds.then_some(fault)).collect(),
            predictive_tv: mean(&gaps),
            predictive_tv_interval: Interval::of_mean(&gaps).clamp(0.0, 1.0),
            log_loss: scores.log_loss,
            log_loss_interval: scores.log_loss_interval,
            mean_loss: mean(&draws.losses),
            matched_nbeta: f64::NAN,
            matched_nbeta_interval: Interval::UNDEFINED,
            rhat: chains.map_or(f64::NAN, |chains| chains.rhat),
            ess: chains.map_or(f64::NAN, |chains| chains.ess),
        }
    }
}

impl Row {
    /// Whether the user brought it.
    pub fn is_brought(&self) -> bool {
        [Kind::Weights, Kind::Predictions].contains(&self.kind)
    }

    pub fn doubts(&self, problem: &Problem) -> impl Iterator<Item = Doubt> {
        let (method, is_brought) = (|| self.name.clone(), self.is_brought());
        let doubts = [
            (self.mean_loss >= problem.data.train.chance_loss())
                .then(|| Doubt::MethodAtChance { method: method(), loss: self.mean_loss }),
            (self.rhat > 1.05).then(|| Doubt::MethodUnmixed { method: method(), rhat: self.rhat, ess: self.ess }),
        ];
        doubts.into_iter().flatten().filter(move |_| is_brought)
    }
}

/// Nearest first. A reference that is not sound at the posterior gives no answers and no ranks.
pub fn ranked(mut rows: Vec<Row>, is_sound: bool) -> Vec<Row> {
    rows.sort_by(|a, b| a.distance.min(f64::INFINITY).total_cmp(&b.distance.min(f64::INFINITY)));
    let runs = |row: &Row| row.kind != Kind::Floor && !row.distance_interval.0.is_nan();
    let rivals: Vec<Interval> = rows.iter().filter(|row| runs(row)).map(|row| row.distance_interval).collect();
    let taken: Vec<String> = rows.iter().filter(|row| row.is_brought()).map(|row| row.name.clone()).collect();
    for row in &mut rows {
        let Interval(low, high) = row.distance_interval;
        let [nearer, farther] =
            [rivals.iter().filter(|rival| rival.1 < low).count(), rivals.iter().filter(|rival| rival.0 > high).count()];
        row.rank = (is_sound && runs(row)).then_some([1 + nearer, rivals.len() - farther]);
        if !is_sound {
            (row.answer, row.errs) = (Answer::Undecided, Vec::new());
        }
        while !row.is_brought() && taken.contains(&row.name) {
            row.name += " (run)";
        }
    }
    rows
}

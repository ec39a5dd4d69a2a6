//! Is SGD's ensemble Bayesian where it matters, in its predictions?

use serde::{Deserialize, Serialize};

use crate::measure::prediction::Ensemble;
use crate::model::Problem;
use crate::model::data::Dataset;
use crate::model::draws::Draws;
use crate::random::Key;
use crate::stats::interval::Z;
use crate::stats::{Interval, extent, mean, mean_of};

/// At most so many points are scored, and so many networks of each side are mapped.
const MOST_POINTS: usize = 8192;
const MOST_MAPPED: usize = 512;
const BINS: usize = 10;
/// A map has so many cells a side, and reaches past the data on each side by this share of the data's range.
const GRID: usize = 32;
const MARGIN: f64 = 0.75;

/// Intervals are over the points. The names, but for the last, are keys of summary.json.
#[derive(Serialize, Deserialize)]
pub struct Predictive {
    /// Whether the points were held out from training.
    pub held_out: bool,
    pub points: usize,
    /// The share of points at which the two ensembles choose the same class.
    pub agreement: f64,
    pub agreement_interval: Interval,
    /// The mean total variation between their predictions.
    pub tv: f64,
    pub tv_interval: Interval,
    /// The same between two halves of the posterior's replicates.
    pub tv_floor: f64,
    pub sgd: Scores,
    pub smc: Scores,
    pub maps: Option<Maps>,
}

#[derive(Serialize, Deserialize)]
pub struct Scores {
    pub log_loss: f64,
    pub log_loss_interval: Interval,
    pub accuracy: f64,
    pub accuracy_interval: Interval,
    /// The gap between confidence and accuracy, averaged over ten equal bins of confidence.
    pub calibration_error: f64,
    pub spread: f64,
    pub spread_interval: Interval,
}

/// Two features' plane. Each list runs along x and then up y.
#[derive(Serialize, Deserialize)]
pub struct Maps {
    pub axes: [String; 2],
    /// The cells' edges, in x and in y.
    pub edges: [Vec<f64>; 2],
    /// For SGD and then the posterior: the probability of class 1 or, past two classes, of the posterior's choice.
    pub mean: [Vec<f64>; 2],
    pub spread: [Vec<f64>; 2],
    /// Some training points.
    pub data: Vec<(f64, f64)>,
}

impl Predictive {
    /// At least one draw of each.
    pub fn of(problem: &Problem, own: &Draws, posterior: &Draws) -> Self {
        let samples = [&own.networks[..], &posterior.networks];
        let points = problem.data.test.as_ref().unwrap_or(&problem.data.train).sample("scored points", MOST_POINTS);
        let columns = points.columns();
        let of = |networks: &[&[f32]]| Ensemble::of(&problem.network, networks, &columns);
        let [sgd, smc] = samples.map(of);

        let agreement = mean_of(0..points.len(), |point| f64::from(sgd.choice(point) == smc.choice(point)));
        let distances = sgd.distances(&smc);
        Self {
            held_out: problem.data.test.is_some(),
            points: points.len(),
            agreement,
            agreement_interval: Interval::of_share(agreement, points.len() as f64, Z),
            tv: mean(&distances),
            tv_interval: Interval::of_mean(&distances).clamp(0.0, 1.0),
            tv_floor: posterior
                .halves()
                .map_or(f64::NAN, |[first, second]| mean(&of(&first.networks).distances(&of(&second.networks)))),
            sgd: Scores::of(&sgd, &points),
            smc: Scores::of(&smc, &points),
            maps: Maps::of(problem, samples),
        }
    }
}

impl Scores {
    fn of(ensemble: &Ensemble, points: &Dataset) -> Self {
        let (mut losses, mut right, mut gaps) = (Vec::new(), Vec::new(), [0.0; BINS]);
        for (point, label) in points.labels.iter().map(|&label| usize::from(label)).enumerate() {
            // A probability in `f32` cannot come nearer to 1 than this.
            losses.push(-libm::log(ensemble.mean[label][point].max(6e-8)));
            right.push(f64::from(ensemble.choice(point) == label));
            let confidence = ensemble.mean[ensemble.choice(point)][point];
            gaps[((confidence * BINS as f64) as usize).min(BINS - 1)] += confidence - right[point];
        }
        Self {
            log_loss: mean(&losses),
            log_loss_interval: Interval::of_mean(&losses).clamp(0.0, f64::INFINITY),
            accuracy: mean(&right),
            accuracy_interval: Interval::of_share(mean(&right), points.len() as f64, Z),
            calibration_error: gaps.iter().map(|gap: &f64| gap.abs()).sum::<f64>() / points.len() as f64,
            spread: mean(&ensemble.spread),
            spread_interval: Interval::of_mean(&ensemble.spread).clamp(0.0, 1.0),
        }
    }
}

impl Maps {
    fn of(problem: &Problem, samples: [&[&[f32]]; 2]) -> Option<Self> {
        let train = &problem.data.train;
        let axes: [String; 2] = train.names.clone().try_into().ok()?;
        let edges = [0, 1].map(|axis| {
            let found = extent(train.features.column(axis).iter().map(|&x| f64::from(x)));
            let (low, high) = found.filter(|(low, high)| low < high).unwrap_or((-1.0, 1.0));
            let edge = |i: usize| low + (high - low) * ((1.0 + 2.0 * MARGIN) * i as f64 / GRID as f64 - MARGIN);
            (0..=GRID).map(edge).collect::<Vec<_>>()
        });
        let middle = |axis: usize, i: usize| (0.5 * (edges[axis][i] + edges[axis][i + 1])) as f32;
        let cells = 0..GRID * GRID;
        let columns: Vec<f32> = cells
            .clone()
            .map(|cell| middle(0, cell % GRID))
            .chain(cells.clone().map(|cell| middle(1, cell / GRID)))
            .collect();
        let ensembles = samples.map(|networks| {
            let chosen = Key::new("mapped").stream().subset(networks.len(), MOST_MAPPED);
            Ensemble::of(&problem.network, &chosen.iter().map(|&one| networks[one]).collect::<Vec<_>>(), &columns)
        });
        let shown = |cell| if ensembles[1].mean.len() == 2 { 1 } else { ensembles[1].choice(cell) };
        Some(Self {
            mean: ensembles
                .each_ref()
                .map(|ensemble| cells.clone().map(|cell| ensemble.mean[shown(cell)][cell]).collect()),
            spread: ensembles.map(|ensemble| ensemble.spread),
            data: train
                .sample("drawn points", 80)
                .features
                .rows()
                .into_iter()
                .map(|row| (row[0].into(), row[1].into()))
                .collect(),
            axes,
            edges,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::network::Network;
    use crate::testing::assert_near;

    #[test]
    fn scores_match_a_worked_example() {
        // Two constant networks, which give class 1 the probabilities 1/2 and 3/4.
        let (network, points) = (Network::new(2, &[1]).unwrap(), crate::testing::dataset("tiny.csv"));
        let (even, leaning) = ([0.0; 5], [0.0, 0.0, 0.0, 0.0, 3f32.ln()]);
        let both = Ensemble::of(&network, &[&even, &leaning], &points.columns());
        let (scores, ones) = (Scores::of(&both, &points), mean_of(&points.labels, |&label| f64::from(label)));
        assert_near(scores.log_loss, -ones * 0.625f64.ln() - (1.0 - ones) * 0.375f64.ln(), 1e-6);
        assert_near(scores.accuracy, ones, 1e-12);
        assert_near(scores.calibration_error, (0.625 - ones).abs(), 1e-6);
        assert_near(scores.spread, 0.125, 1e-6);
        assert_near(both.distances(&Ensemble::of(&network, &[&even], &points.columns()))[3], 0.125, 1e-6);
    }
}

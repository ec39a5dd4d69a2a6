//! How far is a sample from a posterior? Székely and Rizzo's energy distance between their predictions, in units of the
//! posterior's own spread: distance² = (2·E‖x − y‖ − E‖x − x′‖ − E‖y − y′‖) / E‖y − y′‖.

use serde::{Deserialize, Serialize};

use super::reference::{Reference, Rung};
use crate::engine::{predictions, squared_distance};
use crate::model::Problem;
use crate::model::draws::{Dependence, Draws, Predict};
use crate::parallel;
use crate::stats::interval::student_t;
use crate::stats::{Interval, mean_of, standard_error};

/// The cost is quadratic, so a side is thinned to so many draws, and to fewer for the points of a curve.
pub(super) const MOST: usize = 2048;
pub(super) const MOST_ON_A_CURVE: usize = 256;

/// One sample's predictions.
pub(super) struct Sample {
    points: Vec<Vec<f32>>,
    /// The draws of each unit. Only draws of two units make a pair.
    sets: Vec<Vec<usize>>,
    /// What the jackknife leaves out in turn: the units, or halves of them where there are only two.
    blocks: Vec<Vec<usize>>,
    /// Each draw's summed distances from those that it pairs with, and how many they are.
    within: Vec<[f64; 2]>,
    /// Each draw's squared distance from the mean.
    squares: Vec<f64>,
}

impl Sample {
    pub(super) fn of(draws: &Draws, most: usize, predict: Predict) -> Self {
        let draws = draws.thinned(most);
        let is_lone = draws.dependence == Dependence::Replicates && draws.groups() == 1;
        let units = if is_lone { draws.in_blocks(4).units() } else { draws.units() };
        Self::new(parallel::map(&draws.networks, |draw| predict(draw)), units)
    }

    fn new(points: Vec<Vec<f32>>, sets: Vec<Vec<usize>>) -> Self {
        let mut units = vec![0; points.len()];
        sets.iter().enumerate().for_each(|(unit, set)| set.iter().for_each(|&draw| units[draw] = unit));
        let halves = |set: &Vec<usize>| set.chunks(set.len().div_ceil(2)).map(Vec::from).collect::<Vec<_>>();
        let blocks = if sets.len() == 2 { sets.iter().flat_map(halves).collect() } else { sets.clone() };
        let earlier = |i: usize| {
            (0..i).map(|j| if units[i] == units[j] { f32::NAN } else { gap(&points[i], &points[j]) }).collect()
        };
        let (rows, mut within): (Vec<Vec<f32>>, _) =
            (parallel::map(0..points.len(), earlier), vec![[0.0; 2]; points.len()]);
        for (i, row) in rows.iter().enumerate() {
            for (j, &gap) in row.iter().enumerate().filter(|(j, _)| units[i] != units[*j]) {
                [i, j]
                    .into_iter()
                    .for_each(|end| within[end] = [within[end][0] + f64::from(gap), within[end][1] + 1.0]);
            }
        }
        let centre: Vec<f32> = (0..points[0].len()).map(|i| mean_of(&points, |point| point[i].into()) as f32).collect();
        Self {
            squares: points.iter().map(|point| squared_distance(point, &centre)).collect(),
            points,
            sets,
            blocks,
            within,
        }
    }

    /// The same draws, with each prediction replaced by its class.
    fn in_labels(&self, problem: &Problem) -> Self {
        Self::new(
            self.points.iter().map(|point| problem.network.likelihood.hardened(point)).collect(),
            self.sets.clone(),
        )
    }

    /// How far the mean lies from that of `y`, in units of y's spread. Only products across two units count, since one
    /// unit's own scatter would pass for an offset. The interval is the jackknife's over the units.
    pub(super) fn offset(&self, y: &Self) -> (f64, Interval) {
        let centre: Vec<f64> = (0..y.points[0].len()).map(|i| mean_of(&y.points, |point| point[i].into())).collect();
        let dot = |a: &[f64], b: &[f64]| {
            a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / mean_of(&y.squares, |&square| square)
        };
        let gap = |set: &Vec<usize>| {
            centre
                .iter()
                .enumerate()
                .map(|(i, centre)| mean_of(set, |&draw| self.points[draw][i].into()) - centre)
                .collect()
        };
        let gaps: Vec<Vec<f64>> = parallel::map(&self.sets, gap);
        let (count, total) =
            (gaps.len() as f64, (0..centre.len()).map(|i| gaps.iter().map(|gap| gap[i]).sum()).collect::<Vec<f64>>());
        let across: Vec<f64> = gaps.iter().map(|gap| dot(gap, &total) - dot(gap, gap)).collect();
        let all = across.iter().sum::<f64>();
        let square = if gaps.len() == 1 { dot(&total, &total) } else { all / (count * (count - 1.0)) };
        let without: Vec<f64> = across.iter().map(|own| (all - 2.0 * own) / ((count - 1.0) * (count - 2.0))).collect();
        rooted(square, if gaps.len() == 2 { f64::NAN } else { margin(&without) })
    }

    /// With none left out, and then without each block: E‖x − y‖ from each draw's mean of it, E‖x − x′‖ and Σ Var x.
    fn moments(&self, across: &[f64]) -> Vec<[f64; 3]> {
        let sums = |draws: &mut dyn Iterator<Item = usize>| {
            let terms =
                draws.map(|draw| [1.0, across[draw], self.within[draw][0], self.within[draw][1], self.squares[draw]]);
            terms.fold([0.0; 5], |sum, term| std::array::from_fn(|i| sum[i] + term[i]))
        };
        let all = sums(&mut (0..self.points.len()));
        let without = |part: [f64; 5]| {
            // A block lies in one unit, so each of its pairs is counted once in it and once outside it.
            let (count, pairs) = (all[0] - part[0], all[3] - 2.0 * part[3]);
            let within = if pairs > 0.0 { (all[2] - 2.0 * part[2]) / pairs } else { 0.0 };
            [(all[1] - part[1]) / count, within, (all[4] - part[4]) / (count - 1.0).max(1.0)]
        };
        let parts = self.blocks.iter().filter(|_| self.blocks.len() > 1).map(|block| sums(&mut block.iter().copied()));
        [[0.0; 5]].into_iter().chain(parts).map(without).collect()
    }
}

/// How far a 95% interval reaches, from the estimates that each leave one unit out. A single unit shows no error.
fn margin(left_out: &[f64]) -> f64 {
    let freedom = left_out.len().saturating_sub(1);
    if freedom == 0 { 0.0 } else { student_t(freedom) * freedom as f64 * standard_error(left_out) }
}

/// An estimate and its interval, from those of its square.
fn rooted(square: f64, margin: f64) -> (f64, Interval) {
    let [value, low, high] =
        [square, square - margin, square + margin].map(|square| square.clamp(0.0, f64::INFINITY).sqrt());
    (value, Interval(low, high))
}

fn gap(a: &[f32], b: &[f32]) -> f32 {
    squared_distance(a, b).sqrt() as f32
}

/// The distance and the spread ratio of `x` from `y`. The intervals are the jackknife's for their squares, cut at 0.
pub(super) fn between(x: &Sample, y: &Sample) -> [(f64, Interval); 2] {
    let gaps: Vec<Vec<f32>> = parallel::map(&x.points, |a| y.points.iter().map(|b| gap(a, b)).collect());
    let (mut rows, mut columns) = (Vec::new(), vec![0.0; y.points.len()]);
    for row in &gaps {
        rows.push(mean_of(row, |&gap| gap.into()));
        columns.iter_mut().zip(row).for_each(|(mean, &gap)| *mean += f64::from(gap) / gaps.len() as f64);
    }
    let (xs, ys) = (x.moments(&rows), y.moments(&columns));
    let squares = |across: f64, x: [f64; 3], y: [f64; 3]| [(2.0 * across - x[1] - y[1]) / y[1], x[2] / y[2]];
    let sides: [Vec<_>; 2] = [
        xs[1..].iter().map(|&x| squares(x[0], x, ys[0])).collect(),
        ys[1..].iter().map(|&y| squares(y[0], xs[0], y)).collect(),
    ];
    [0, 1].map(|which| {
        let [own, theirs] = sides.each_ref().map(|left_out| margin(&crate::stats::column(left_out, which)));
        rooted(squares(xs[0][0], xs[0], ys[0])[which], libm::hypot(own, theirs))
    })
}

/// From one posterior. The names here and below are keys of summary.json.
#[derive(Clone, Serialize, Deserialize)]
pub struct Distance {
    pub nbeta: f64,
    pub value: f64,
    pub interval: Interval,
    /// The same between halves of that posterior, and from it to the prior.
    pub floor: f64,
    pub prior: f64,
    /// √(Σ Var x / Σ Var y): under 1 is overconfident.
    pub spread_ratio: f64,
    pub spread_ratio_interval: Interval,
    /// With each prediction replaced by its class; undefined for regression.
    pub labels: f64,
    pub labels_interval: Interval,
}

#[derive(Serialize, Deserialize)]
pub struct AtRung {
    pub nbeta: f64,
    pub value: f64,
    pub interval: Interval,
}

/// From the posterior.
#[derive(Serialize, Deserialize)]
pub struct AtEpoch {
    pub epoch: usize,
    pub value: f64,
    pub interval: Interval,
    pub spread_ratio: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Distances {
    pub posterior: Distance,
    /// At the matched nβ.
    pub tempered: Option<Distance>,
    pub by_nbeta: Vec<AtRung>,
    pub by_epoch: Vec<AtEpoch>,
}

impl Distances {
    /// `earlier` is the sample as it was after so many epochs.
    pub fn of(
        problem: &Problem,
        own: &Draws,
        earlier: &[(usize, Draws)],
        reference: &Reference,
        prior: &Draws,
        matched: Option<&Rung>,
    ) -> Self {
        let columns = problem.data.scoring_points().columns();
        let sample =
            |draws: &Draws, most| Sample::of(draws, most, &|weights| predictions(&problem.network, weights, &columns));
        let (x, few, prior) = (sample(own, MOST), sample(own, MOST_ON_A_CURVE), sample(prior, MOST_ON_A_CURVE));
        let labels = (!problem.data.train.is_regression()).then(|| x.in_labels(problem));
        let from = |rung: &Rung| {
            let y = sample(&rung.draws, MOST);
            let [(value, interval), (spread_ratio, spread_ratio_interval)] = between(&x, &y);
            let (labels, labels_interval) = labels
                .as_ref()
                .map_or((f64::NAN, Interval::UNDEFINED), |labels| between(labels, &y.in_labels(problem))[0]);
            let floor =
                rung.draws.halves().map_or(f64::NAN, |[a, b]| between(&sample(&a, MOST), &sample(&b, MOST))[0].0);
            Distance {
                nbeta: rung.nbeta,
                value,
                interval,
                floor,
                prior: between(&prior, &y)[0].0,
                spread_ratio,
                spread_ratio_interval,
                labels,
                labels_interval,
            }
        };
        let at_rung = |rung: &Rung| {
            let [(value, interval), _] = between(&few, &sample(&rung.draws, MOST_ON_A_CURVE));
            AtRung { nbeta: rung.nbeta, value, interval }
        };
        let posterior = sample(&reference.posterior().draws, MOST_ON_A_CURVE);
        let at_epoch = |(epoch, draws): &(usize, Draws)| {
            let [(value, interval), (spread_ratio, _)] = between(&sample(draws, MOST_ON_A_CURVE), &posterior);
            AtEpoch { epoch: *epoch, value, interval, spread_ratio }
        };
        let mut found = Self {
            posterior: from(reference.posterior()),
            tempered: matched.map(from),
            by_nbeta: reference.rungs.iter().map(at_rung).collect(),
            by_epoch: earlier.iter().map(at_epoch).collect(),
        };
        // Both curves pass through the distance itself, which is known from more draws.
        let Distance { nbeta, value, interval, spread_ratio, .. } = found.posterior;
        found.by_nbeta[reference.posterior] = AtRung { nbeta, value, interval };
        found
            .by_epoch
            .last_mut()
            .into_iter()
            .for_each(|end| *end = AtEpoch { epoch: end.epoch, value, interval, spread_ratio });
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Key, Stream};
    use crate::testing::assert_near;

    /// Normal numbers, in so many units of equal size.
    fn normal(stream: &mut Stream, count: usize, units: usize, [mean, deviation]: [f64; 2]) -> Sample {
        let points = (0..count).map(|_| vec![(mean + deviation * stream.normal()) as f32]).collect();
        Sample::new(points, (0..count).collect::<Vec<_>>().chunks(count / units).map(Vec::from).collect())
    }

    #[test]
    fn the_intervals_cover_the_closed_form_between_two_normals() {
        // E|x − y| is √(2/π) times the deviation of the difference.
        for deviation in [1.0f64, 0.5, 0.0] {
            let truth = ((2.0 * (1.0 + deviation * deviation)).sqrt() - deviation - 1.0).max(0.0).sqrt();
            let covers = |run: u64| {
                let stream = &mut Key::new("test").with(run).stream();
                let [distance, spread] =
                    between(&normal(stream, 100, 100, [0.0, deviation]), &normal(stream, 200, 4, [0.0, 1.0]));
                [distance.1.contains(truth), spread.1.contains(deviation), distance.1.1 < truth + 0.4].map(f64::from)
            };
            let runs = parallel::map(0..300, covers);
            let rates = [0, 1, 2].map(|which| mean_of(&runs, |run| run[which]));
            assert!(rates.iter().all(|&rate| rate > 0.95 - 3.0 * 0.013), "{deviation}: {rates:?}");
        }
    }

    #[test]
    fn one_network_at_the_centre_has_the_closed_form() {
        let stream = &mut Key::new("test").stream();
        let [(distance, interval), (spread, _)] =
            between(&normal(stream, 1, 1, [0.0; 2]), &normal(stream, 2000, 2, [0.0, 1.0]));
        assert_near(distance, (2f64.sqrt() - 1.0).sqrt(), 0.02);
        assert!(spread == 0.0 && interval.1 - interval.0 < 0.1, "{interval}");
    }
}

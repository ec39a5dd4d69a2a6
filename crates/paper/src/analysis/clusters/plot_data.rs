//! Small summaries for drawing: decision boundaries, and a projection of the solutions.

use moonbayes_core::engine::logits;
use moonbayes_core::model::data::{Dataset, moments};
use moonbayes_core::stats::{contours, extent};
use serde::{Deserialize, Serialize};

use super::{Clustered, sample_of};
use crate::cluster::projection::principal_components;

/// The total numbers of training points and of boundaries to draw, divided among the clusters' panels to keep the
/// report small.
const POINTS: usize = 900;
const BOUNDARIES: usize = 30;
const DRAWS: usize = 300;
const GRID: usize = 72;

type Path = Vec<(f64, f64)>;

/// What is drawn of a network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Curves {
    Boundaries,
    /// The first output against the one feature.
    Function,
    /// Where the first output has this value, the target's mean.
    Contours(f64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterPlotData {
    pub axes: [String; 2],
    /// Whether the plane is only a slice through more features.
    pub sliced: bool,
    pub curves: Curves,
    /// Training points of each class, or on each side of a contour.
    pub classes: Vec<Path>,
    /// For each cluster, the boundaries of a few members.
    pub boundaries: Vec<Vec<Path>>,
    /// For each cluster, its members on the two leading principal components of the cluster space.
    pub solutions: Vec<Path>,
    /// Some of the posterior's draws on the same components.
    pub draws: Path,
    pub variance_shares: [f64; 2],
}

/// The plane in which boundaries are drawn: the features themselves, or else the data's two leading components.
struct Plane {
    names: [String; 2],
    origin: Vec<f64>,
    axes: [Vec<f64>; 2],
}

impl Plane {
    fn for_data(data: &Dataset) -> Self {
        match &data.names[..] {
            [x] => Self {
                names: [x.clone(), data.target_names.first().cloned().unwrap_or_default()],
                origin: vec![0.0],
                axes: [vec![1.0], vec![0.0]],
            },
            [x, y] => {
                Self { names: [x.clone(), y.clone()], origin: vec![0.0; 2], axes: [vec![1.0, 0.0], vec![0.0, 1.0]] }
            }
            _ => Self {
                names: [1, 2].map(|axis| format!("principal component {axis} of the data")),
                origin: moments(&data.features).iter().map(|&(mean, _)| mean).collect(),
                axes: principal_components(data.features.view()).map(|component| component.axis),
            },
        }
    }

    fn project(&self, features: ndarray::ArrayView1<f32>) -> (f64, f64) {
        let along = |axis: &[f64]| {
            features.iter().zip(&self.origin).zip(axis).map(|((&x, origin), a)| (f64::from(x) - origin) * a).sum()
        };
        (along(&self.axes[0]), along(&self.axes[1]))
    }
}

impl ClusterPlotData {
    pub fn compute(clustered: &Clustered) -> Self {
        let network = &clustered.experiment.problem.network;
        let data = &clustered.experiment.problem.data.train;
        let shown = data.sample("drawn points", POINTS / clustered.k());
        let plane = Plane::for_data(&shown);
        let curves = match moments(&data.targets).first() {
            None => Curves::Boundaries,
            Some(_) if network.inputs() == 1 => Curves::Function,
            Some(&(mean, _)) => Curves::Contours(mean),
        };
        let mut points = Path::new();
        let mut classes = vec![Path::new(); if curves == Curves::Function { 1 } else { data.classes.max(2) }];
        for (i, row) in shown.features.rows().into_iter().enumerate() {
            let (class, point) = match curves {
                Curves::Boundaries => (shown.labels[i].into(), plane.project(row)),
                Curves::Function => (0, (row[0].into(), shown.targets[[i, 0]].into())),
                Curves::Contours(level) => (usize::from(f64::from(shown.targets[[i, 0]]) > level), plane.project(row)),
            };
            points.push(point);
            classes[class].push(point);
        }

        let side = |values: Vec<f64>| {
            let (low, high) = extent(values).filter(|(low, high)| low < high).unwrap_or((-1.0, 1.0));
            move |i: usize| low + (high - low) * (1.08 * i as f64 / (GRID - 1) as f64 - 0.04)
        };
        let (xs, ys) = points.iter().copied().unzip();
        let (x, y) = (side(xs), side(ys));
        let grid: Path = (0..GRID * GRID).map(|node| (x(node % GRID), y(node / GRID))).collect();
        let feature = |f: usize| {
            grid.iter()
                .map(|(x, y)| (plane.origin[f] + x * plane.axes[0][f] + y * plane.axes[1][f]) as f32)
                .collect::<Vec<_>>()
        };
        let columns: Vec<f32> = (0..network.inputs()).flat_map(feature).collect();
        let boundary = |member: usize| {
            let logits = logits(network, clustered.experiment.sgd.networks[member], &columns);
            match curves {
                // Every border of the first class is also one of another's.
                Curves::Boundaries => (1..data.classes)
                    .flat_map(|class| contours(&grid, &network.likelihood.margins(&logits, class)))
                    .collect(),
                Curves::Function => vec![(0..GRID).map(|i| (grid[i].0, logits[i].into())).collect()],
                Curves::Contours(level) => {
                    let first_target = &logits[..grid.len()];
                    contours(&grid, &first_target.iter().map(|output| output - level as f32).collect::<Vec<_>>())
                }
            }
        };

        let [first, second] = principal_components(clustered.sample_points().view());
        let mut solutions = vec![Path::new(); clustered.k()];
        for (i, &solution) in sample_of(clustered.experiment).iter().enumerate() {
            solutions[clustered.clustering.labels[solution]].push((first.scores[i], second.scores[i]));
        }
        let draws: Vec<&[f32]> = clustered
            .experiment
            .reference
            .iter()
            .flat_map(|reference| reference.posterior().draws.networks.clone())
            .collect();
        let draws: Vec<&[f32]> = draws.iter().copied().step_by(draws.len().div_ceil(DRAWS).max(1)).collect();
        Self {
            draws: clustered.embedding.map(&draws, |point| (first.score(point), second.score(point))),
            sliced: network.inputs() > 2,
            curves,
            classes,
            boundaries: (0..solutions.len())
                .map(|c| {
                    clustered
                        .members(c)
                        .take((BOUNDARIES / clustered.k() / (data.classes.max(2) - 1)).max(1))
                        .flat_map(boundary)
                        .collect()
                })
                .collect(),
            solutions,
            variance_shares: [first.share, second.share],
            axes: plane.names,
        }
    }
}

//! Two ensembles' class probabilities over the plane of two features.

use moonbayes_core::ensemble::Ensemble;
use moonbayes_core::model::Problem;
use moonbayes_core::random::Key;
use moonbayes_core::stats::extent;
use serde::{Deserialize, Serialize};

/// The maximum number of networks from each ensemble to evaluate.
const MAX_MAPPED: usize = 512;
/// The number of cells along each side of a map, and the share of the data's range by which it extends past the data.
const GRID: usize = 32;
const MARGIN: f64 = 0.75;

/// Two features' plane. Each list runs along x and then up y.
#[derive(Serialize, Deserialize)]
pub struct Maps {
    pub axes: [String; 2],
    /// The cells' edges, in x and in y.
    pub edges: [Vec<f64>; 2],
    /// For SGD and then the posterior: the probability of class 1 or, past two classes, of the posterior's choice.
    pub mean: [Vec<f64>; 2],
    pub spread: [Vec<f64>; 2],
    /// Some training points of each class.
    pub data: Vec<Vec<(f64, f64)>>,
}

impl Maps {
    pub fn compute(problem: &Problem, samples: [&[&[f32]]; 2]) -> Option<Self> {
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
            let chosen = Key::new("mapped").stream().subset(networks.len(), MAX_MAPPED);
            Ensemble::evaluate(&problem.network, &chosen.iter().map(|&one| networks[one]).collect::<Vec<_>>(), &columns)
        });
        let drawn = train.sample("drawn points", 80);
        let mut data = vec![Vec::new(); train.classes];
        drawn
            .features
            .rows()
            .into_iter()
            .zip(&drawn.labels)
            .for_each(|(row, &class)| data[usize::from(class)].push((row[0].into(), row[1].into())));
        let shown = |cell| if ensembles[1].mean.len() == 2 { 1 } else { ensembles[1].choice(cell) };
        Some(Self {
            mean: ensembles
                .each_ref()
                .map(|ensemble| cells.clone().map(|cell| ensemble.mean[shown(cell)][cell]).collect()),
            spread: ensembles.map(|ensemble| ensemble.spread),
            data,
            axes,
            edges,
        })
    }
}

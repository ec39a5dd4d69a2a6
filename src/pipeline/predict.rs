//! Both ensembles' predictions for a user's own points.

use std::path::Path;

use super::Study;
use super::stages::{SMC, train};
use crate::error::{Result, require};
use crate::measure::prediction::Ensemble;
use crate::store::folder::write_whole;
use crate::store::sheets;

/// So many points go through the networks at once.
const SLICE: usize = 4096;

impl Study<'_> {
    /// Returns how many rows were written.
    pub fn predict(&self, table: &Path, out: &Path, by_position: bool) -> Result<usize> {
        let (data, network) = (&self.run.data, &self.run.network);
        require!(
            data.scales.is_some() || !self.run.settings.data.standardize,
            "this run does not have the scales that standardised its table; put {} back as it was",
            self.run.settings.data.source
        );
        let given = crate::input::table::read_points(table, data, &self.run.settings.data, by_position)?.values;
        let points = crate::model::data::features(&given, data.scales.as_deref());
        let is_out =
            |other: &Path| out.canonicalize().is_ok_and(|out| other.canonicalize().is_ok_and(|other| other == out));
        require!(
            !is_out(table) && !self.run.settings.data.files().any(is_out),
            "{} is a table of yours; write the predictions to another file",
            out.display()
        );
        let held = self.holdings_with(|held| {
            train::require(self, held, |_| true).and_then(|()| held.tally(&SMC).require(|_| true))
        })?;
        let experiment = held.experiment(self);
        let samples = [
            experiment.weights(),
            experiment.reference.iter().flat_map(|reference| reference.posterior().particles.concat()).collect(),
        ];
        let slices =
            points.axis_chunks_iter(ndarray::Axis(0), SLICE).zip(given.axis_chunks_iter(ndarray::Axis(0), SLICE));
        let predicted = slices.map(|(points, given)| {
            let columns: Vec<f32> = points.t().iter().copied().collect();
            (given, samples.each_ref().map(|networks| Ensemble::of(network, networks, &columns)))
        });
        write_whole(out, &sheets::predictions(data, predicted))?;
        Ok(points.nrows())
    }
}

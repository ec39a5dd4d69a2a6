//! The tensors that each stage's results are stored as. These names and orders are format 1.

use super::store::Field::{Doubles, Singles};
use super::store::{Field, Record, Stored};
use crate::dynamics::sgd::Trajectory;
use crate::dynamics::sgld::Chain;
use crate::dynamics::smc::Replicate;
use crate::measure::llc::LlcEstimate;
use crate::measure::solution::Solution;

impl Stored for Solution {
    const STAGE: &str = "sgd";
    const ITEMS: &str = "seeds";
    const COMMAND: &str = "train";

    fn fields(&self) -> Vec<(&'static str, Field<'_>)> {
        let run = &self.trajectory;
        vec![
            ("weights", Singles(&run.weights)),
            ("optimizer_state", Singles(&run.optimizer_state)),
            ("displacements", Singles(&run.displacements)),
            ("snapshots", Singles(&run.snapshots)),
            (
                "scores",
                Doubles(vec![
                    run.epochs as f64,
                    self.loss,
                    self.accuracy,
                    self.test_loss,
                    self.displacement,
                    self.alpha,
                ]),
            ),
        ]
    }

    fn from_record(record: &Record) -> Option<Self> {
        let [epochs, loss, accuracy, test_loss, displacement, alpha] = record.numbers("scores")?;
        let trajectory = Trajectory {
            seed: record.id,
            epochs: epochs as usize,
            weights: record.get("weights")?,
            optimizer_state: record.get("optimizer_state")?,
            displacements: record.get("displacements")?,
            snapshots: record.get("snapshots")?,
        };
        Some(Self { trajectory, loss, accuracy, test_loss, displacement, alpha })
    }
}

impl Stored for LlcEstimate {
    const STAGE: &str = "llc";
    const ITEMS: &str = "seeds";
    const COMMAND: &str = "llc";

    fn fields(&self) -> Vec<(&'static str, Field<'_>)> {
        let estimate = vec![
            self.llc,
            self.standard_error,
            self.rise[0],
            self.rise[1],
            self.chains as f64,
            self.diverged_chains as f64,
        ];
        vec![("estimate", Doubles(estimate)), ("trace", Doubles(self.trace.clone()))]
    }

    fn from_record(record: &Record) -> Option<Self> {
        let [llc, standard_error, rise, rise_error, chains, diverged] = record.numbers("estimate")?;
        let trace = record.get("trace")?;
        Some(Self {
            llc,
            standard_error,
            diverged_chains: diverged as usize,
            trace,
            rise: [rise, rise_error],
            chains: chains as usize,
        })
    }
}

impl Stored for Chain {
    const STAGE: &str = "sgld";
    const ITEMS: &str = "SGLD chains";
    const COMMAND: &str = "sample";

    fn fields(&self) -> Vec<(&'static str, Field<'_>)> {
        vec![("start", Singles(&self.start)), ("draws", Singles(&self.draws)), ("losses", Doubles(self.losses.clone()))]
    }

    fn from_record(record: &Record) -> Option<Self> {
        Some(Self {
            index: record.id,
            start: record.get("start")?,
            draws: record.get("draws")?,
            losses: record.get("losses")?,
        })
    }
}

impl Stored for Replicate {
    const STAGE: &str = "smc";
    const ITEMS: &str = "SMC replicates";
    const COMMAND: &str = "sample";

    fn fields(&self) -> Vec<(&'static str, Field<'_>)> {
        let evidence = Doubles(vec![self.log_evidence, self.stages as f64]);
        vec![("particles", Singles(&self.particles)), ("losses", Doubles(self.losses.clone())), ("evidence", evidence)]
    }

    fn from_record(record: &Record) -> Option<Self> {
        let [log_evidence, stages] = record.numbers("evidence")?;
        Some(Self {
            log_evidence,
            stages: stages as usize,
            particles: record.get("particles")?,
            losses: record.get("losses")?,
        })
    }
}

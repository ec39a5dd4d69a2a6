//! What an inference method has produced, to be judged against the posterior.

use serde::{Deserialize, Serialize};

use super::Problem;
use crate::error::{Result, require};

/// A method keeps at most so many draws.
pub const MOST_DRAWS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// Each draw is a network's parameters.
    Weights,
    /// Each draw is what the likelihood predicts at [`Data::judged_points`](super::data::Data::judged_points), as
    /// `[output][point]`.
    Predictions,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Method {
    pub name: String,
    pub form: Form,
    /// How many draws it had before any were thinned away, and how many it has.
    pub given: usize,
    pub draws: usize,
    /// The lengths of its chains; empty if the draws are independent.
    pub chains: Vec<usize>,
    /// The step to which its predictions were rounded, or 0.
    #[serde(default)]
    pub rounding: f64,
    /// The draws, end to end.
    #[serde(skip)]
    pub values: Vec<f32>,
}

impl Method {
    /// From chains or, unless `is_chains`, from one group of independent draws. They are thinned evenly to [`MOST_DRAWS`],
    /// but every chain keeps a draw.
    pub fn thinned(name: &str, form: Form, groups: &[Vec<&[f32]>], is_chains: bool) -> Self {
        let given = groups.iter().map(Vec::len).sum::<usize>();
        let stride = given.div_ceil(MOST_DRAWS);
        let lengths: Vec<usize> = groups.iter().map(|group| group.len().div_ceil(stride)).collect();
        Self {
            name: name.to_owned(),
            form,
            given,
            draws: lengths.iter().sum(),
            chains: if is_chains { lengths } else { Vec::new() },
            rounding: 0.0,
            values: groups.iter().flat_map(|group| group.iter().step_by(stride)).copied().flatten().copied().collect(),
        }
    }

    /// Refuses draws that were made for a problem of another shape.
    pub fn check_fits(&self, problem: &Problem) -> Result<()> {
        let expected = match self.form {
            Form::Weights => problem.network.dim(),
            Form::Predictions => problem.data.judged_rows().len() * problem.network.likelihood.outputs(),
        };
        let given = self.values.len() / self.draws;
        require!(given == expected, "each draw has {given} numbers, and the posterior's problem needs {expected}");
        Ok(())
    }

    pub fn members(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks(self.values.len() / self.draws)
    }
}

impl AsRef<Self> for Method {
    fn as_ref(&self) -> &Self {
        self
    }
}

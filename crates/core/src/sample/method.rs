//! What an inference method has produced, to be judged against the posterior.

use serde::{Deserialize, Serialize};

use super::noises::Noises;
use crate::error::{Result, require};
use crate::model::Problem;
use crate::random::Key;

/// The largest number of draws that a method keeps.
pub const MAX_DRAWS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// Each draw is a network's parameters.
    Weights,
    /// Each draw is what the likelihood predicts at [`Data::judged_points`](crate::model::data::Data::judged_points), as
    /// `[output][point]`.
    Predictions,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Method {
    pub name: String,
    pub form: Form,
    /// The number of draws before thinning. `draws` is the number that were kept.
    pub given: usize,
    pub draws: usize,
    /// The lengths of its chains; empty if the draws are independent.
    pub chains: Vec<usize>,
    /// The step to which its predictions were rounded, or 0.
    #[serde(default)]
    pub rounding: f64,
    /// For predictions of classes: at each judged point, the mean probability that the given draws had for its label. The
    /// `members` may have rounded a small one to 0. It is empty if an earlier release read them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub label_probabilities: Vec<f64>,
    /// Each draw's parameters, or its predictions.
    #[serde(skip)]
    pub members: Vec<Vec<f32>>,
    /// If a regression's method has its own noise: for each draw one number, or one for each of its predictions.
    #[serde(skip)]
    pub noises: Vec<Vec<f32>>,
}

impl Method {
    /// Builds a method from its members, concatenated chain by chain. `chains` has the chains' lengths, and is empty
    /// for independent draws. The members are thinned at random to [`MAX_DRAWS`], but every chain keeps at least one.
    pub fn thinned(name: &str, form: Form, [members, noises]: [Vec<Vec<f32>>; 2], chains: &[usize]) -> Self {
        let given = members.len();
        let stride = members.len().div_ceil(MAX_DRAWS);
        let mut stream = Key::new("method thinning").stream();
        let mut is_kept = vec![false; given];
        let mut first = 0;
        for &length in if chains.is_empty() { std::slice::from_ref(&given) } else { chains } {
            for place in stream.thinning(length, stride) {
                is_kept[first + place] = true;
            }
            first += length;
        }
        let thin = |all: Vec<Vec<f32>>| {
            Vec::from_iter(all.into_iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept).map(|(one, _)| one))
        };
        let members = thin(members);
        Self {
            name: name.to_owned(),
            form,
            given,
            draws: members.len(),
            chains: chains.iter().map(|length| length.div_ceil(stride)).collect(),
            rounding: 0.0,
            label_probabilities: Vec::new(),
            members,
            noises: thin(noises),
        }
    }

    pub fn own_noises(&self) -> Option<Noises<'_>> {
        Some(match self.noises.first()?.len() {
            1 => Noises::ByDraw(self.noises.iter().map(|noise| noise[0].into()).collect()),
            _ => Noises::ByPoint(&self.noises),
        })
    }

    /// Refuses draws that were made for a problem of another shape.
    pub fn check_fits(&self, problem: &Problem) -> Result<()> {
        let expected = match self.form {
            Form::Weights => problem.network.dim(),
            Form::Predictions => problem.data.judged_rows().len() * problem.network.likelihood.outputs(),
        };
        let given = self.members[0].len();
        require!(given == expected, "each draw has {given} numbers, and the posterior's problem needs {expected}");
        Ok(())
    }

    pub fn members(&self) -> impl Iterator<Item = &[f32]> {
        self.members.iter().map(Vec::as_slice)
    }
}

impl AsRef<Self> for Method {
    fn as_ref(&self) -> &Self {
        self
    }
}

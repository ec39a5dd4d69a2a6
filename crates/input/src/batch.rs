//! The draws read from one file or run folder, with their metadata.

use moonbayes_core::error::{Result, require};
use moonbayes_core::model::network::Network;
use moonbayes_core::sample::method::{Form, Method};

use crate::text::name_of;

#[derive(Default)]
pub struct Batch {
    /// Each draw's parameters, or its predictions.
    pub members: Vec<Vec<f32>>,
    /// Each member's own noise, laid out as in [`Method`]. Empty if there is none.
    pub noises: Vec<Vec<f32>>,
    /// Each member's seed, if the seeds are known.
    pub seeds: Option<Vec<u64>>,
    pub stack: DrawLayout,
    /// Absent for predictions.
    pub shape: Option<Shape>,
    /// The outputs that the user's own networks gave at the first rows of data.csv, as (network, point, output).
    pub own_outputs: Vec<f64>,
    /// The step to which predictions were rounded, or 0 if that is too fine to matter.
    pub rounding: f64,
    /// For predictions of classes: at each judged point, the sum of the members' probabilities for its label.
    pub label_probabilities: Vec<f64>,
    /// Notes for the user on how the draws were read.
    pub notes: Vec<String>,
}

/// What is known about the members' order and dependence.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum DrawLayout {
    #[default]
    Unknown,
    Independent,
    /// The members lie along two axes. This is the length of the first.
    TwoAxes(usize),
    /// The lengths of the chains, which lie end to end.
    Chains(Vec<usize>),
}

#[derive(Clone, PartialEq)]
pub struct Shape {
    pub hidden: Vec<usize>,
    /// The last layer's width.
    pub outputs: usize,
    pub biased: bool,
    /// `None` if it is not recorded, as in a plain state dict.
    pub activation: Option<String>,
}

impl Shape {
    pub fn from_network(network: &Network) -> Self {
        Self {
            hidden: network.hidden().iter().map(|layer| layer.outputs).collect(),
            outputs: network.head().outputs,
            biased: network.head().biased,
            activation: Some(name_of(network.activation)),
        }
    }

    /// A description such as `2-8-1 relu with biases`. Two networks have the same model if their descriptions are
    /// equal.
    pub fn in_words(&self, inputs: usize, assumed_activation: &str) -> String {
        let widths: Vec<String> =
            [inputs].iter().chain(&self.hidden).chain([&self.outputs]).map(usize::to_string).collect();
        let activation = match self.hidden[..] {
            [] => String::new(),
            _ => format!(" {}", self.activation.as_deref().unwrap_or(assumed_activation)),
        };
        format!("{}{activation} {} biases", widths.join("-"), if self.biased { "with" } else { "without" })
    }
}

/// One sample that fits the run. Either all its batches are chains, or none is.
pub struct ImportedSample {
    pub form: Form,
    pub batches: Vec<Batch>,
}

impl ImportedSample {
    /// The notes for the user from all the batches, without repeats.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for note in self.batches.iter().flat_map(|batch| &batch.notes) {
            if !notes.contains(note) {
                notes.push(note.clone());
            }
        }
        notes
    }

    /// The sample's chains. Empty if its draws are independent.
    pub fn chains(&self) -> Vec<&[Vec<f32>]> {
        let mut chains = Vec::new();
        for batch in &self.batches {
            let DrawLayout::Chains(lengths) = &batch.stack else { continue };
            let mut rest = &batch.members[..];
            chains.extend(lengths.iter().filter_map(|&length| rest.split_off(..length)));
        }
        chains
    }

    /// Converts the sample to a method with this name, thinned if it has too many draws.
    pub fn into_method(self, name: &str) -> Result<Method> {
        let lengths: Vec<usize> = self.chains().iter().map(|chain| chain.len()).collect();
        let rounding = self.batches.iter().map(|batch| batch.rounding).fold(0.0, f64::max);
        let mut members = Vec::new();
        let mut noises = Vec::new();
        let count: usize = self.batches.iter().map(|batch| batch.members.len()).sum();
        let mean_at = |point: usize| {
            self.batches.iter().map(|batch| batch.label_probabilities[point]).sum::<f64>() / count as f64
        };
        let label_probabilities = (0..self.batches[0].label_probabilities.len()).map(mean_at).collect();
        for batch in self.batches {
            members.extend(batch.members);
            noises.extend(batch.noises);
        }
        require!(
            noises.is_empty() || noises.len() == members.len() && noises.iter().all(|one| one.len() == noises[0].len()),
            "the files of `{name}` must all have a `noise` with the same axes, or none of them"
        );
        Ok(Method { rounding, label_probabilities, ..Method::thinned(name, self.form, [members, noises], &lengths) })
    }
}

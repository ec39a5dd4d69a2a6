//! Reads the MLPs in a safetensors file, whatever their layers are called.

mod extras;
mod layer;
mod order;

use std::path::Path;

use safetensors::SafeTensors;

use self::layer::{Linear, Tensors};
use super::tensor_file::{self, Metadata};
use crate::error::{Result, input, require};
use crate::limits;
use crate::model::Problem;
use crate::text::shell_word;

/// A tensor of what the networks themselves gave at the first rows of data.csv, as (network, point, output).
const OUTPUTS: &str = "moonbayes_outputs";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// Two logits are merged and biases filled in or left out, where that makes the networks the run's.
    Fitted,
    AsGiven,
}

#[derive(Default)]
pub struct Networks {
    pub hidden: Vec<usize>,
    /// The layers from input to output, as `--layers` names them.
    pub order: Vec<String>,
    /// The tensors that are no part of the network.
    pub left_out: Vec<String>,
    /// Each one's seed if the file gives one, and its parameters.
    pub members: Vec<(Option<u64>, Vec<f32>)>,
    /// How many chains of equal length they are, if the file has the axes (chain, draw).
    pub chains: Option<usize>,
    /// The same, as the metadata of `export` says it.
    pub listed_chains: Option<usize>,
    /// Whether two logits became one.
    pub merged_logits: bool,
    /// The last layer's width, and whether there are biases.
    pub outputs: usize,
    pub biased: bool,
    /// What the file says of itself, if it does: its activation, and the tensor `moonbayes_outputs`.
    pub activation: Option<String>,
    pub own_outputs: Vec<f64>,
}

/// Reads a single state dict, or many stacked along one or two leading axes, for a problem's data and likelihood.
/// `layers` names the layers from input to output, or is empty.
pub fn read(path: &Path, problem: &Problem, layers: &[String]) -> Result<Networks> {
    tensor_file::read(path, |file, metadata| unpack(file, metadata, problem, layers, Shape::Fitted))
}

pub(super) fn unpack(
    file: &SafeTensors,
    metadata: &Metadata,
    Problem { network, data, .. }: &Problem,
    named: &[String],
    shape: Shape,
) -> Result<Networks> {
    let ends = order::Ends {
        features: network.inputs(),
        outputs: data.train.classes.max(data.train.target_names.len()),
        is_regression: data.train.is_regression(),
    };
    let mut tensors = layer::tensors(file, metadata);
    let own_outputs = tensors.remove(OUTPUTS).map(|view| tensor_file::numbers(OUTPUTS, &view, false)).transpose()?;
    let layers = layer::all(&tensors, named);
    if named.is_empty() || named.iter().any(|name| layers.iter().all(|layer| layer.name != name)) {
        extras::refuse_reparametrized(&tensors)?;
    }
    let chain = if named.is_empty() { unaided(&tensors, &layers, ends)? } else { order::given(&layers, named, ends)? };
    let count = chain[0].count();
    limits::within("the number of networks", count, 1..=limits::SEEDS)?;
    let seeds = metadata.get("seeds").and_then(|seeds| serde_json::from_str::<Vec<u64>>(seeds).ok());
    let seeds = seeds.filter(|seeds| seeds.len() == count && seeds.iter().all(|&seed| seed < limits::SEED_NUMBER));
    let mut members: Vec<_> = (0..count).map(|index| (seeds.as_ref().map(|seeds| seeds[index]), Vec::new())).collect();
    let (head, run) = (chain[chain.len() - 1], network.head());
    let (outputs, biased) =
        if shape == Shape::Fitted { (run.outputs, run.biased) } else { (head.outputs, head.bias.is_some()) };
    require!(
        shape == Shape::Fitted || chain.iter().all(|layer| layer.bias.is_some() == biased),
        "only some of its layers have biases, and a run's have them in all or none; judge its predictions instead"
    );
    require!(head.outputs >= outputs, "`{}` has one logit, and network.logits is 2", head.name);
    let merged_logits = head.outputs > outputs;
    for (depth, layer) in chain.iter().enumerate() {
        let (merges_logits, [weights, biases]) = (merged_logits && depth + 1 == chain.len(), layer.values()?);
        require!(
            biased || biases.1.iter().all(|&bias| bias == 0.0),
            "`{}` is not zero, and network.bias is false",
            biases.0
        );
        for (name, values) in [weights].into_iter().chain(biased.then_some(biases)) {
            for (index, ((_, weights), values)) in
                members.iter_mut().zip(values.chunks(values.len() / count)).enumerate()
            {
                let before = weights.len();
                if merges_logits {
                    // Softmax over two logits is the logistic function of their difference.
                    let (first, second) = values.split_at(values.len() / 2);
                    weights.extend(first.iter().zip(second).map(|(first, second)| (second - first) as f32));
                } else {
                    weights.extend(values.iter().map(|&w| w as f32));
                }
                require!(
                    weights[before..].iter().all(|w| w.is_finite()),
                    "`{name}` of network {index} contains a non-finite weight; leave that network out"
                );
            }
        }
    }
    Ok(Networks {
        hidden: chain[1..].iter().map(|layer| layer.inputs).collect(),
        order: chain.iter().map(|layer| layer.name.to_owned()).collect(),
        left_out: tensors
            .keys()
            .filter(|name| !chain.iter().any(|layer| layer.owns(name)))
            .map(|&name| name.into())
            .collect(),
        members,
        merged_logits,
        outputs,
        biased,
        activation: metadata.get("activation").cloned(),
        own_outputs: own_outputs.unwrap_or_default(),
        chains: head.chains(),
        listed_chains: metadata
            .get("chains")
            .and_then(|list| Some(serde_json::from_str::<Vec<u64>>(list).ok()?.len()))
            .filter(|&chains| count.is_multiple_of(chains)),
    })
}

/// The layers in order, if the file leaves no doubt that they are the whole network.
fn unaided<'a>(tensors: &Tensors, layers: &'a [Linear<'a>], ends: order::Ends) -> Result<Vec<&'a Linear<'a>>> {
    let (layers, foreign) = extras::sort_out(tensors, layers);
    let foreign = foreign.map(|names| format!("it contains more than an MLP's Linear layers: {names}"));
    let (chain, doubt) = order::find(&layers, ends).map_err(|error| match &foreign {
        Some(cause) => input!("{cause}; only MLPs can be imported"),
        None => error,
    })?;
    let foreign = foreign.map(|cause| cause + ". Without the rest it may be another function");
    let Some(cause) = foreign.or(doubt) else { return Ok(chain) };
    Err(input!(
        "{cause}. Its layers are {}. Name those to import, from input to output, as in --layers {}",
        order::listed(&layers),
        shell_word(&chain.iter().map(|layer| layer.name).collect::<Vec<_>>().join(","))
    ))
}

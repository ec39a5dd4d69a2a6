//! Reads the MLPs in a safetensors file, whatever their layers are called.

mod extras;
mod layer;
mod order;

use std::collections::BTreeMap;

use self::layer::{Linear, Tensors};
use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, input, require};
use moonbayes_core::limits;
use moonbayes_core::model::data::Dataset;
use safetensors::SafeTensors;
use serde::de::DeserializeOwned;

use super::batch::{Batch, DrawLayout, Shape};
use super::tensor_file::{self, Metadata};
use crate::noise;

/// The tensor of outputs that the user's own networks gave at the first rows of data.csv, as (network, point, output).
const OUTPUTS: &str = "moonbayes_outputs";
/// Tensors that `export` adds on request: (network, point) and (point, target).
pub const LOG_LIKELIHOOD: &str = "log_likelihood";
pub const OBSERVED: &str = "observed";

/// Reads a single state dict, or many stacked along one or two leading axes, whose networks are for this `data`.
/// `named` are the layers from input to output, if the user has named them.
pub fn unpack(file: &SafeTensors, metadata: &Metadata, data: &Dataset, named: &[String]) -> Result<Batch> {
    let data_shape = order::DataShape {
        features: data.names.len(),
        outputs: data.classes.max(data.target_names.len()),
        is_regression: data.is_regression(),
    };
    let mut tensors = layer::tensors(file, metadata);
    let own_outputs = tensors.remove(OUTPUTS).map(|view| tensor_file::numbers(OUTPUTS, &view, false)).transpose()?;
    let own_noise = if data.is_regression() { tensors.remove(noise::TENSOR) } else { None };
    tensors.retain(|name, _| ![LOG_LIKELIHOOD, OBSERVED].contains(name));
    let layers = layer::all(&tensors, named);
    if named.is_empty() || named.iter().any(|name| layers.iter().all(|layer| layer.name != name)) {
        extras::refuse_reparametrized(&tensors)?;
    }
    extras::refuse_weighted(&tensors, &layers, layers.first().map_or(1, Linear::count))?;
    let chain_to = |data_shape| {
        if named.is_empty() {
            infer_layers(&tensors, &layers, data_shape)
        } else {
            order::from_names(&layers, named, data_shape)
        }
    };
    let has_variances = || {
        let heads = layers.iter().filter(|layer| layer.outputs == data_shape.outputs).count();
        data_shape.is_regression
            && (heads > 1 || chain_to(order::DataShape { outputs: 2 * data_shape.outputs, ..data_shape }).is_ok())
    };
    let chain = chain_to(data_shape).map_err(|error| {
        if has_variances() {
            input!("{error}. It may have two outputs for each target. {}", noise::MEAN_AND_VARIANCE)
        } else {
            error
        }
    })?;
    let count = chain[0].count();
    limits::within("the number of networks", count, 1..=limits::SEEDS)?;
    let head = chain[chain.len() - 1];
    let biased = head.bias.is_some();
    require!(
        chain.iter().all(|layer| layer.bias.is_some() == biased),
        "only some of its layers have biases, and a run's have them in all or none; judge its predictions instead"
    );
    let mut members = vec![Vec::new(); count];
    for part in chain.iter().map(|layer| layer.values()) {
        for (name, values) in part? {
            for (index, (member, values)) in members.iter_mut().zip(values.chunks(values.len() / count)).enumerate() {
                require!(
                    values.iter().all(|&w| (w as f32).is_finite()),
                    "`{name}` of network {index} contains a non-finite weight; leave that network out"
                );
                member.extend(values.iter().map(|&w| w as f32));
            }
        }
    }
    let mut noises = Vec::new();
    if let Some(view) = own_noise {
        let leading = head.first_of_two_axes().map_or(vec![count], |first| vec![first, count / first]);
        let layout = noise::Layout::from_shape(view.shape(), &leading, &[])?;
        let values = tensor_file::numbers(noise::TENSOR, &view, false)?;
        for network in 0..count {
            noises.push(vec![noise::checked(values[layout.places(network).start], network)?]);
        }
    }
    let order: Vec<&str> = chain.iter().map(|layer| layer.name).collect();
    let left_out: Vec<&str> =
        tensors.keys().copied().filter(|name| !chain.iter().any(|layer| layer.owns(name))).collect();
    let mut notes = vec![format!("Layers: {}.", order.join(" → "))];
    if !left_out.is_empty() {
        notes.push(format!("Left out: {}.", left_out.join(", ")));
    }
    let seeds = listed::<Vec<u64>>(metadata, "seeds")
        .filter(|seeds| seeds.len() == count && seeds.iter().all(|&seed| seed < limits::SEED_NUMBER));
    let stack = match (head.first_of_two_axes(), chain_lengths(metadata, count)) {
        (Some(first), _) => DrawLayout::TwoAxes(first),
        (None, Some(lengths)) => DrawLayout::Chains(lengths),
        (None, None) if seeds.is_some() => DrawLayout::Independent,
        (None, None) => DrawLayout::Unknown,
    };
    let hidden = chain[1..].iter().map(|layer| layer.inputs).collect();
    Ok(Batch {
        members,
        noises,
        seeds,
        stack,
        shape: Some(Shape { hidden, outputs: head.outputs, biased, activation: metadata.get("activation").cloned() }),
        own_outputs: own_outputs.unwrap_or_default(),
        notes,
        ..Batch::default()
    })
}

/// The settings that `export` has recorded.
pub fn recorded_model(metadata: &Metadata) -> BTreeMap<String, String> {
    listed(metadata, "model").unwrap_or_default()
}

fn listed<T: DeserializeOwned>(metadata: &Metadata, key: &str) -> Option<T> {
    serde_json::from_str(metadata.get(key)?).ok()
}

/// The chains' lengths as `export` records them, if they add up to the `count` of networks. Chains that are listed
/// under the key `chains` have equal lengths.
fn chain_lengths(metadata: &Metadata, count: usize) -> Option<Vec<usize>> {
    let equal = || listed::<Vec<u64>>(metadata, "chains").map(|chains| vec![count / chains.len().max(1); chains.len()]);
    let lengths: Vec<usize> = listed(metadata, "chain_lengths").or_else(equal)?;
    (lengths.iter().all(|length| (1..=count).contains(length)) && lengths.iter().sum::<usize>() == count)
        .then_some(lengths)
}

/// Infers the layers and their order, and fails unless they are unambiguously the whole network.
fn infer_layers<'a>(
    tensors: &Tensors,
    layers: &'a [Linear<'a>],
    data_shape: order::DataShape,
) -> Result<Vec<&'a Linear<'a>>> {
    let extras::Partition { layers, unexplained } = extras::partition_tensors(tensors, layers);
    let unexplained = unexplained.map(|names| format!("it contains more than an MLP's Linear layers: {names}"));
    let order::Arrangement { chain, ambiguity } =
        order::find(&layers, data_shape).map_err(|error| match &unexplained {
            Some(cause) => input!("{cause}; only MLPs can be imported"),
            None => error,
        })?;
    let unexplained = unexplained.map(|cause| cause + ". Without the rest it may be another function");
    let Some(cause) = unexplained.or(ambiguity) else { return Ok(chain) };
    let advice = Advice::option("layers", &chain.iter().map(|layer| layer.name).collect::<Vec<_>>().join(","));
    Err(input!(
        advice: [advice];
        "{cause}. Its layers are {}. Name those to import, from input to output, as in {advice}",
        order::listed(&layers)
    ))
}

//! Networks in safetensors files, named as a PyTorch `nn.Sequential` names them and stacked along a first axis.

use std::ops::Range;
use std::path::Path;

use candle_core::{DType, Device};
use safetensors::SafeTensors;

use super::folder::write_streamed;
use super::tensors::Rows;
use crate::error::{Result, input, require};
use crate::limits;
use crate::model::network::Network;

/// Each tensor's name, its shape in one network, and its place in the parameter vector.
fn tensors(network: &Network) -> Vec<(String, Vec<usize>, Range<usize>)> {
    let of_layer = |(depth, layer): (usize, &crate::model::network::Layer)| {
        [
            (format!("{}.weight", 2 * depth), vec![layer.outputs, layer.inputs], layer.weights()),
            (format!("{}.bias", 2 * depth), vec![layer.outputs], layer.biases()),
        ]
    };
    network.layers().iter().enumerate().flat_map(of_layer).collect()
}

/// `metadata` is one key and its JSON value.
pub fn write(path: &Path, network: &Network, networks: &[&[f32]], metadata: (&str, serde_json::Value)) -> Result<()> {
    let stack = |(name, shape, place): (String, Vec<usize>, Range<usize>)| {
        let rows = networks.iter().map(|weights| bytemuck::cast_slice(&weights[place.clone()]).into()).collect();
        Rows { name, kind: safetensors::Dtype::F32, shape, rows }
    };
    let stacks = tensors(network).into_iter().map(stack).collect();
    write_streamed(path, |file| {
        super::tensors::write(file, stacks, (metadata.0, metadata.1.to_string())).map(|()| path.to_owned())
    })
}

/// Reads a stack or a single state dict, with each network's seed if the file gives one.
pub fn read(path: &Path, network: &Network) -> Result<Vec<(Option<u64>, Vec<f32>)>> {
    let size = std::fs::metadata(path).map_err(|error| input!("cannot read {}: {error}", path.display()))?.len();
    limits::storable(size as f64 / 4.0, "the number of networks in one file")?;
    let bytes = std::fs::read(path).map_err(|error| input!("cannot read {}: {error}", path.display()))?;
    unpack(&bytes, network).map_err(|error| input!("{}: {error}", path.display()))
}

fn unpack(bytes: &[u8], network: &Network) -> Result<Vec<(Option<u64>, Vec<f32>)>> {
    let unreadable = |error: candle_core::Error| {
        input!("is not a whole safetensors file ({error}); save it with safetensors.torch.save_file")
    };
    let found = candle_core::safetensors::load_buffer(bytes, &Device::Cpu).map_err(unreadable)?;
    let expected = tensors(network);
    let hint = "give the layers' widths with --hidden, and the features with --data";
    let mut names: Vec<&str> = found.keys().map(String::as_str).collect();
    names.sort_unstable();
    if let Some((name, ..)) = expected.iter().find(|(name, ..)| !found.contains_key(name)) {
        return Err(input!(
            "has no tensor `{name}`, only {}; save an nn.Sequential of Linear and ReLU layers, and {hint}",
            names.join(", ")
        ));
    }
    if let Some(name) = names.iter().find(|name| expected.iter().all(|(known, ..)| known != *name)) {
        return Err(input!("has a tensor `{name}` that the run's network lacks; {hint}"));
    }

    let stack =
        found["0.weight"].dims().split_last_chunk::<2>().map_or(&[][..], |(stack, _)| &stack[..stack.len().min(1)]);
    let count = stack.first().copied().unwrap_or(1);
    limits::within("the number of networks", count, 1..=limits::SEEDS)?;
    let mut networks = vec![Vec::new(); count];
    for (name, shape, place) in expected {
        let (tensor, shape) = (&found[&name], [stack, &shape].concat());
        require!(
            tensor.dims() == shape,
            "`{name}` has shape {:?} where the run's network has {shape:?}; {hint}",
            tensor.dims()
        );
        require!(tensor.dtype().is_float(), "`{name}` holds {}, not floating-point numbers", tensor.dtype().as_str());
        let values = tensor
            .to_dtype(DType::F32)
            .and_then(|tensor| tensor.flatten_all()?.to_vec1::<f32>())
            .map_err(unreadable)?;
        for (index, (weights, part)) in networks.iter_mut().zip(values.chunks(place.len())).enumerate() {
            require!(
                part.iter().all(|w| w.is_finite()),
                "`{name}` of network {index} holds a non-finite weight; leave that network out"
            );
            weights.extend(part);
        }
    }
    let seeds = || {
        serde_json::from_str::<Vec<u64>>(SafeTensors::read_metadata(bytes).ok()?.1.metadata().as_ref()?.get("seeds")?)
            .ok()
    };
    let seeds = seeds()
        .filter(|seeds| seeds.len() == count && seeds.iter().all(|&seed| seed < limits::SEED_NUMBER))
        .unwrap_or_default();
    Ok(networks.into_iter().enumerate().map(|(index, weights)| (seeds.get(index).copied(), weights)).collect())
}

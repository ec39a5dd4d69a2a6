//! Writes networks to safetensors files, named as a PyTorch `nn.Sequential` names them and stacked along a first axis.

use std::ops::Range;
use std::path::Path;

use super::folder::write_streamed;
use super::tensors::Rows;
use crate::error::Result;
use crate::model::network::Network;

/// Each tensor's name, its shape in one network, and its place in the parameter vector.
fn tensors(network: &Network) -> Vec<(String, Vec<usize>, Range<usize>)> {
    let of_layer = |(depth, layer): (usize, &crate::model::network::Layer)| {
        [
            (format!("{}.weight", 2 * depth), vec![layer.outputs, layer.inputs], layer.weights()),
            (format!("{}.bias", 2 * depth), vec![layer.outputs], layer.biases()),
        ]
    };
    network.layers().iter().enumerate().flat_map(of_layer).filter(|(.., place)| !place.is_empty()).collect()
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

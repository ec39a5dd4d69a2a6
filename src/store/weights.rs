//! Writes networks to safetensors files, named as a PyTorch `nn.Sequential` names them and stacked along a first axis.

use std::io;
use std::ops::Range;
use std::path::Path;

use moonbayes_core::error::Result;
use moonbayes_core::model::network::Network;
use safetensors::Dtype;
use xxhash_rust::xxh3::Xxh3;

use super::chunks::Hashing;
use super::folder::write_streamed;
use super::tensors::{Reader, Rows};

/// The key, in the metadata, of a hash of the tensors' bytes.
const CHECKSUM: &str = "moonbayes_checksum";

/// Each tensor's name, its shape in one network, and its place in the parameter vector.
fn tensors(network: &Network) -> Vec<(String, Vec<usize>, Range<usize>)> {
    let layer_tensors = |(depth, layer): (usize, &moonbayes_core::model::network::Layer)| {
        [
            (format!("{}.weight", 2 * depth), vec![layer.outputs, layer.inputs], layer.weights()),
            (format!("{}.bias", 2 * depth), vec![layer.outputs], layer.biases()),
        ]
    };
    network.layers().iter().enumerate().flat_map(layer_tensors).filter(|(.., place)| !place.is_empty()).collect()
}

/// A tensor that goes with the networks.
pub enum Extra {
    /// A name, the shape of one row, and the values.
    Floats(&'static str, Vec<usize>, Vec<f32>),
    /// A name, and one value for each network.
    Integers(&'static str, Vec<i64>),
}

pub fn write(
    path: &Path,
    network: &Network,
    networks: &[&[f32]],
    extras: &[Extra],
    mut metadata: Vec<(&str, String)>,
) -> Result<()> {
    let stack = |(name, shape, place): (String, Vec<usize>, Range<usize>)| {
        Rows::from_floats(&name, shape, networks.iter().map(|weights| &weights[place.clone()]))
    };
    let mut stacks: Vec<Rows> = tensors(network).into_iter().map(stack).collect();
    stacks.extend(extras.iter().map(|extra| match extra {
        Extra::Floats(name, shape, values) => {
            Rows::from_floats(name, shape.clone(), values.chunks(shape.iter().product()))
        }
        Extra::Integers(name, values) => Rows {
            name: (*name).to_owned(),
            kind: Dtype::I64,
            shape: Vec::new(),
            rows: values.iter().map(|value| bytemuck::bytes_of(value).into()).collect(),
        },
    }));
    stacks.sort_by(Rows::order_in_a_file);
    let mut hasher = Xxh3::new();
    stacks.iter().flat_map(|stack| &stack.rows).for_each(|row| hasher.update(row));
    metadata.push((CHECKSUM, Hashing(hasher, &mut io::sink()).digest()));
    write_streamed(path, |file| super::tensors::write(file, stacks, &metadata).map(|()| path.to_owned()))
}

/// Whether a file is as [`write`] left it.
pub fn is_ours(path: &Path) -> bool {
    let Ok(mut reader) = Reader::open(path) else { return false };
    let Some(checksum) = reader.metadata(CHECKSUM).map(str::to_owned) else { return false };
    let mut hashing = Hashing(Xxh3::new(), &mut io::sink());
    reader.copy_tensors_to(&mut hashing).is_ok() && hashing.digest() == checksum
}

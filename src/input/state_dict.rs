//! Reads the MLPs in a safetensors file, whatever their layers are called.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use candle_core::safetensors::Load;
use candle_core::{DType, Device};
use safetensors::SafeTensors;

use crate::error::{Result, input, require};
use crate::limits;
use crate::text::shell_word;

pub struct Networks {
    pub hidden: Vec<usize>,
    /// The layers from input to output, as `--layers` names them.
    pub order: Vec<String>,
    /// The tensors that are no part of the network.
    pub left_out: Vec<String>,
    /// Each one's seed if the file gives one, and its parameters.
    pub members: Vec<(Option<u64>, Vec<f32>)>,
}

/// A `Linear` layer, by the name that its tensors share.
struct Linear<'a> {
    name: &'a str,
    inputs: usize,
    outputs: usize,
}

impl Linear<'_> {
    fn tensor(&self, part: &str) -> String {
        format!("{}{part}", self.name)
    }

    /// The name without its numbers, and the numbers. A last lone letter counts as one, as in `hidden_a`.
    fn family(&self) -> (String, Vec<u64>) {
        let name = self.name.trim_end_matches('.');
        let (name, letter) = match name.as_bytes() {
            [.., b'_' | b'.', letter] if letter.is_ascii_alphabetic() => {
                (&name[..name.len() - 1], Some(u64::from(*letter)))
            }
            _ => (name, None),
        };
        let numbers = name.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        (name.chars().filter(|letter| letter.is_alphabetic()).collect(), numbers.chain(letter).collect())
    }
}

/// Reads a single state dict, or many stacked along a first axis, for data with so many features and classes.
pub fn read(path: &Path, features: usize, classes: usize, _layers: &[String]) -> Result<Networks> {
    let unreadable = |error| input!("cannot read {}: {error}", path.display());
    // The file, its numbers in `f64` and the networks are all in memory at once.
    limits::storable(std::fs::metadata(path).map_err(unreadable)?.len() as f64, "the number of networks in one file")?;
    let bytes = std::fs::read(path).map_err(unreadable)?;
    let file = SafeTensors::deserialize(&bytes).map_err(|error| {
        if !bytes.starts_with(b"PK") && !bytes.starts_with(b"\x80") {
            return input!("{}: is not a whole safetensors file ({error}); save it with safetensors.torch.save_file", path.display());
        }
        let convert = "import sys, torch, safetensors.torch as s; d = torch.load(sys.argv[1], map_location=\"cpu\"); \
                       d = d.get(\"state_dict\", d.get(\"model_state_dict\", d)); s.save_file({k: v.contiguous() for k, v in d.items()}, sys.argv[2])";
        let [from, to] = [path, &path.with_extension("converted.safetensors")].map(|path| shell_word(&path.to_string_lossy()));
        input!("{} is in PyTorch's own format; convert it with\npython -c '{convert}' {from} {to}", path.display())
    })?;
    let seeds =
        || serde_json::from_str(SafeTensors::read_metadata(&bytes).ok()?.1.metadata().as_ref()?.get("seeds")?).ok();
    unpack(&file, features, classes, seeds().unwrap_or_default()).map_err(|error| input!("{}: {error}", path.display()))
}

fn unpack(file: &SafeTensors, features: usize, classes: usize, seeds: Vec<u64>) -> Result<Networks> {
    let (layers, count) = linear_layers(file)?;
    let layers = in_order(&layers, features, classes)?;
    let mut networks = vec![Vec::new(); count];
    for (depth, layer) in layers.iter().enumerate() {
        for (part, row) in [("weight", layer.inputs), ("bias", 1)] {
            let name = layer.tensor(part);
            let load = |view: safetensors::tensor::TensorView| {
                view.load(&Device::Cpu)?.to_dtype(DType::F64)?.flatten_all()?.to_vec1::<f64>()
            };
            let values = file.tensor(&name).map_or(Ok(vec![0.0; count * layer.outputs]), load);
            let values = values.map_err(|error| input!("cannot read `{name}`: {error}"))?;
            for (index, (weights, values)) in networks.iter_mut().zip(values.chunks(layer.outputs * row)).enumerate() {
                let before = weights.len();
                if depth + 1 == layers.len() && classes == 2 && layer.outputs == 2 {
                    // Softmax over two logits is the logistic function of their difference.
                    weights.extend((0..row).map(|i| (values[row + i] - values[i]) as f32));
                } else {
                    weights.extend(values.iter().map(|&w| w as f32));
                }
                require!(
                    weights[before..].iter().all(|w| w.is_finite()),
                    "`{name}` of network {index} holds a non-finite weight; leave that network out"
                );
            }
        }
    }
    let numbered = seeds.len() == count && seeds.iter().all(|&seed| seed < limits::SEED_NUMBER);
    Ok(Networks {
        order: layers.iter().map(|layer| layer.name.trim_end_matches('.').to_owned()).collect(),
        left_out: Vec::new(),
        hidden: layers[1..].iter().map(|layer| layer.inputs).collect(),
        members: networks
            .into_iter()
            .enumerate()
            .map(|(index, weights)| (numbered.then(|| seeds[index]), weights))
            .collect(),
    })
}

/// The file's layers and how many networks it has. Any tensor that an MLP would not have is refused by name.
fn linear_layers<'a>(file: &'a SafeTensors) -> Result<(Vec<Linear<'a>>, usize)> {
    let tensors: BTreeMap<&str, _> = file.iter().collect();
    let foreign = |name: &str| {
        input!(
            "`{name}`, of shape {:?}, is not a Linear layer's weight or bias; only MLPs can be imported, with no BatchNorm or convolutions",
            tensors[name].shape()
        )
    };
    let (mut layers, mut stacks) = (Vec::new(), Vec::new());
    for (&name, tensor) in &tensors {
        let stem = |part| name.strip_suffix(part).filter(|stem| stem.is_empty() || stem.ends_with('.'));
        if stem("bias").is_some_and(|stem| tensors.contains_key(&*format!("{stem}weight"))) {
            continue;
        }
        let (Some(stem), [stack @ .., outputs @ (1..), inputs @ (1..)]) = (stem("weight"), tensor.shape()) else {
            return Err(foreign(name));
        };
        let bias = tensors.get(&*format!("{stem}bias")).map(|bias| bias.shape());
        if stack.len() > 1 || bias.is_some_and(|bias| bias != [stack, &[*outputs]].concat()) {
            return Err(foreign(name));
        }
        layers.push(Linear { name: stem, inputs: *inputs, outputs: *outputs });
        stacks.push((name, stack));
    }
    if let Some((name, _)) = stacks.iter().find(|(_, stack)| *stack != stacks[stacks.len() - 1].1) {
        return Err(foreign(name));
    }
    let whole_numbers =
        tensors.iter().find(|(_, tensor)| !DType::try_from(tensor.dtype()).is_ok_and(|kind| kind.is_float()));
    if let Some((name, tensor)) = whole_numbers {
        return Err(input!("`{name}` holds {}, not floating-point numbers", tensor.dtype()));
    }
    limits::within("the number of Linear layers", layers.len(), 2..=limits::DEPTH + 1)?;
    let count = stacks[0].1.first().copied().unwrap_or(1);
    limits::within("the number of networks", count, 1..=limits::SEEDS).map(|()| (layers, count))
}

/// By their shapes and, where those leave a choice, by the numbers in their names.
fn in_order<'a>(layers: &'a [Linear<'a>], features: usize, classes: usize) -> Result<Vec<&'a Linear<'a>>> {
    let chains = |by_name: bool| {
        let mut search = Search { layers, classes, by_name, found: Vec::new(), dead_ends: HashSet::new() };
        search.extend(&mut Vec::new(), features);
        search.found
    };
    let shapes = || {
        layers
            .iter()
            .map(|layer| format!("`{}` {}→{}", layer.tensor("weight"), layer.inputs, layer.outputs))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut found = chains(false);
    require!(
        !found.is_empty(),
        "its layers ({}) do not lead from the data's {features} features to its {classes} classes; give the data with --data",
        shapes()
    );
    if found.len() > 1 {
        found = chains(true);
    }
    require!(
        found.len() == 1,
        "neither shapes nor names settle the order of its layers ({}); number them, as in fc1, fc2",
        shapes()
    );
    Ok(found[0].iter().map(|&layer| &layers[layer]).collect())
}

/// Looks for up to two orders in which each layer takes what the last one gives.
struct Search<'a> {
    layers: &'a [Linear<'a>],
    classes: usize,
    /// Whether layers of one family must come in the order of their numbers.
    by_name: bool,
    found: Vec<Vec<usize>>,
    /// Sets of layers after which there is no way on.
    dead_ends: HashSet<u32>,
}

impl Search<'_> {
    fn extend(&mut self, chain: &mut Vec<usize>, width: usize) {
        let rest: Vec<usize> = (0..self.layers.len()).filter(|layer| !chain.contains(layer)).collect();
        if rest.is_empty() && (width == self.classes || (width, self.classes) == (1, 2)) {
            self.found.push(chain.clone());
        }
        let (used, before) = (chain.iter().map(|layer| 1 << layer).sum(), self.found.len());
        for &next in &rest {
            let (family, numbers) = self.layers[next].family();
            let jumps = |&other: &usize| {
                Some(self.layers[other].family()).is_some_and(|other| other.0 == family && other.1 < numbers)
            };
            if self.found.len() < 2
                && !self.dead_ends.contains(&used)
                && self.layers[next].inputs == width
                && !(self.by_name && rest.iter().any(jumps))
            {
                chain.push(next);
                self.extend(chain, self.layers[next].outputs);
                chain.pop();
            }
        }
        if self.found.len() == before {
            self.dead_ends.insert(used);
        }
    }
}

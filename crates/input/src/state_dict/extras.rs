//! Separates the tensors that can be ignored from those that may change a network's function.

use candle_core::DType;
use moonbayes_core::error::{Result, input, require};
use safetensors::tensor::TensorView;

use super::layer::{Linear, Tensors, mentions, split, words};
use crate::predictions::RESAMPLE;

/// For each reparametrization: the suffix of the tensor that replaces a weight, the PyTorch feature that creates it,
/// and the call that undoes it.
const REPARAMETRIZED: [(&str, &str, &str); 5] = [
    ("weight_g", "weight_norm", "remove_weight_norm(layer)"),
    ("weight_u", "spectral_norm", "remove_spectral_norm(layer)"),
    ("weight_mask", "pruning", "prune.remove(layer, \"weight\")"),
    ("weight.original0", "weight_norm", UNPARAMETRIZE),
    ("weight.original", "spectral_norm or another parametrization", UNPARAMETRIZE),
];
const UNPARAMETRIZE: &str = "parametrize.remove_parametrizations(layer, \"weight\")";

pub fn refuse_reparametrized(tensors: &Tensors) -> Result<()> {
    let refusal = |name: &&str| {
        let (_, cause, call) = REPARAMETRIZED.iter().find(|(end, ..)| name.ends_with(end))?;
        Some(input!("`{name}` comes from {cause}; call torch.nn.utils.{call} on each such layer, and save again"))
    };
    tensors.keys().find_map(refusal).map_or(Ok(()), Err)
}

/// Refuses importance weights, or counts of repeats, whatever else is left out. `count` is the number of networks.
pub fn refuse_weighted(tensors: &Tensors, layers: &[Linear], count: usize) -> Result<()> {
    for (name, view) in tensors.iter().filter(|(name, _)| !layers.iter().any(|layer| layer.owns(name))) {
        let is_one_each = count > 1 && view.shape().iter().product::<usize>() == count;
        let is_called_so = mentions(name, "w logw weight weights counts multiplicity multiplicities importance");
        require!(
            !is_one_each || !is_called_so || mentions(name, "pos class loss criterion optimizer"),
            "`{name}` looks like weights for the draws. Every draw counts alike, so if it is, {RESAMPLE}; otherwise leave it out"
        );
    }
    Ok(())
}

/// Whether a tensor outside the layers serves only the training: a loss's weights, a counter, a score.
fn is_bookkeeping(name: &str, view: &TensorView, networks: usize) -> bool {
    let (owner, own) = split(name);
    let is_single = [1, networks].contains(&view.shape().iter().product());
    let is_integer = !DType::try_from(view.dtype()).is_ok_and(|kind| kind.is_float());
    let weighs_loss = mentions(own, "pos class loss") || mentions(split(owner).1, "loss criterion crit ce bce nll");
    mentions(name, "optimizer scheduler callbacks rng")
        || (weighs_loss && mentions(own, "weight weights"))
        || words(own).last().is_some_and(|last| mentions(last, "loss losses acc accuracy epoch"))
        || (is_single && is_integer && !mentions(name, FUNCTIONAL))
}

/// Words in the names of integer tensors that the network may compute with.
const FUNCTIONAL: &str = "scale scaling temperature temp tau gain factor multiplier alpha beta gamma shift offset \
                          depth repeats loops mask";

pub struct Partition<'a> {
    /// The layers that may be the network's.
    pub layers: Vec<&'a Linear<'a>>,
    /// A list, for a message, of the other tensors that may change the network's function.
    pub unexplained: Option<String>,
}

pub fn partition_tensors<'a>(tensors: &Tensors, layers: &'a [Linear<'a>]) -> Partition<'a> {
    // An embedding's table has the shape of a weight.
    let is_table =
        |layer: &Linear| layer.bias.is_none() && mentions(layer.name, "emb embed embedding embeddings wte wpe");
    let mut layers: Vec<&Linear> = layers.iter().filter(|layer| !is_table(layer)).collect();
    let networks = layers.first().map_or(1, |layer| layer.count());
    let is_owned = |name: &str| layers.iter().any(|layer| layer.owns(name));
    let relevant = tensors.iter().filter(|(name, view)| is_owned(name) || !is_bookkeeping(name, view, networks));
    // A running average can be ignored only if it mirrors all the other tensors. A single one may normalise a layer.
    let is_average = |name: &str| mentions(name, "ema swa shadow avg average averaged");
    let (averages, mut kept): (Vec<_>, Vec<_>) = relevant.partition(|(name, _)| is_average(name));
    let copied = averages.iter().filter(|(name, _)| !mentions(split(name).1, "decay momentum")).collect();
    let [copied, plain] = [copied, kept.iter().collect()].map(|tensors: Vec<&(_, &TensorView)>| {
        let mut shapes: Vec<_> = tensors.iter().map(|(_, view)| view.shape().to_vec()).collect();
        shapes.sort();
        shapes
    });
    if copied != plain {
        kept.extend(averages);
    }
    let unexplained = kept.iter().filter(|(name, _)| !is_owned(name));
    let unexplained: Vec<String> =
        unexplained.map(|(name, view)| format!("`{name}`, of shape {:?}", view.shape())).collect();
    layers.retain(|layer| copied != plain || !is_average(layer.weight.0));
    let more = if unexplained.len() > 12 { format!("; and {} more", unexplained.len() - 12) } else { String::new() };
    let unexplained = (!unexplained.is_empty()).then(|| unexplained[..unexplained.len().min(12)].join("; ") + &more);
    Partition { layers, unexplained }
}

//! Finds the `Linear` layers among a file's tensors, as PyTorch, Flax, Keras and Haiku store them.

use std::collections::{BTreeMap, HashMap};

use moonbayes_core::error::Result;
use safetensors::SafeTensors;
use safetensors::tensor::TensorView;

use crate::tensor_file::numbers;

pub type Tensors<'a> = BTreeMap<&'a str, TensorView<'a>>;
type Named<'a> = (&'a str, &'a TensorView<'a>);

pub const SEPARATORS: [char; 2] = ['.', '/'];

/// What a weight and its bias are called, and whether the weight is stored as [inputs, outputs].
const SPELLINGS: [(&str, &str, bool); 4] =
    [("weight", "bias", false), ("kernel", "bias", true), ("kernel:0", "bias:0", true), ("w", "b", true)];

pub struct Linear<'a> {
    /// The common prefix of its tensors' names.
    pub name: &'a str,
    pub inputs: usize,
    pub outputs: usize,
    pub weight: Named<'a>,
    pub bias: Option<Named<'a>>,
    transposed: bool,
    /// The leading axes, along which networks are stacked.
    stack: &'a [usize],
}

/// Splits a tensor's name into its module's path and its last component.
pub fn split(name: &str) -> (&str, &str) {
    name.rsplit_once(SEPARATORS).unwrap_or(("", name))
}

pub fn words(name: &str) -> Vec<String> {
    name.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Whether the name contains one of a list of words.
pub fn mentions(name: &str, list: &str) -> bool {
    words(name).iter().any(|word| list.split(' ').any(|listed| listed == word))
}

/// Includes tied tensors, which safetensors' `save_model` stores once and names in the metadata.
pub fn tensors<'a>(file: &'a SafeTensors, metadata: &'a HashMap<String, String>) -> Tensors<'a> {
    let is_part = |name| SPELLINGS.iter().any(|&(weight, bias, _)| [weight, bias].contains(&split(name).1));
    let tied = metadata.iter().filter(|(name, _)| is_part(name));
    tied.filter_map(|(name, kept)| Some((name.as_str(), file.tensor(kept).ok()?))).chain(file.iter()).collect()
}

/// The layers whose leading axes match those of the `named` layers, or else of the majority. A convolution can look
/// like a stack of layers.
pub fn all<'a>(tensors: &'a Tensors<'a>, named: &[String]) -> Vec<Linear<'a>> {
    let mut layers: Vec<Linear> =
        tensors.iter().filter_map(|(&name, view)| Linear::load((name, view), tensors)).collect();
    let mut votes = BTreeMap::<_, (usize, usize)>::new();
    for layer in &layers {
        let (chosen, parts) = votes.entry(layer.stack).or_default();
        *chosen += usize::from(named.iter().any(|name| name == layer.name));
        *parts += layer.parts().count();
    }
    let stack = votes.into_iter().rev().max_by_key(|&(_, votes)| votes).map(|(stack, _)| stack);
    layers.retain(|layer| Some(layer.stack) == stack);
    layers
}

impl<'a> Linear<'a> {
    fn load(weight: Named<'a>, tensors: &'a Tensors<'a>) -> Option<Self> {
        let (name, part) = split(weight.0);
        let &(_, bias, transposed) = SPELLINGS.iter().find(|spelling| spelling.0 == part)?;
        let [stack @ .., rows @ (1..), columns @ (1..)] = weight.1.shape() else { return None };
        let (inputs, outputs) = if transposed { (*rows, *columns) } else { (*columns, *rows) };
        let bias = tensors.get_key_value(&*format!("{}{bias}", weight.0.strip_suffix(part)?));
        let bias = bias.map(|(&name, view)| (name, view));
        // Outside Haiku, a `w` may be stored either way round.
        let known = part != "w" || weight.0.contains('/') || mentions(name, "linear");
        let fits = bias.is_none_or(|(_, bias)| bias.shape() == [stack, &[outputs]].concat());
        (known && fits && stack.len() <= 2).then_some(Self { name, inputs, outputs, weight, bias, transposed, stack })
    }

    pub fn parts(&self) -> impl Iterator<Item = Named<'a>> {
        std::iter::once(self.weight).chain(self.bias)
    }

    pub fn owns(&self, tensor: &str) -> bool {
        self.parts().any(|(name, _)| name == tensor)
    }

    pub fn equals(&self, other: &Self) -> bool {
        self.parts().map(|part| part.1).eq(other.parts().map(|part| part.1))
    }

    pub fn first_of_two_axes(&self) -> Option<usize> {
        (self.stack.len() == 2).then(|| self.stack[0])
    }

    /// The number of stacked networks.
    pub fn count(&self) -> usize {
        self.stack.iter().product()
    }

    /// The weights as [network, output, input], and then any biases, each with its name.
    pub fn values(&self) -> Result<Vec<(&'a str, Vec<f64>)>> {
        let load = |((name, view), transposed): (Named<'a>, bool)| Ok((name, numbers(name, view, transposed)?));
        self.parts().zip([self.transposed, false]).map(load).collect()
    }
}

//! Puts layers in order, from their shapes and the numbers in their names.

use std::collections::{BTreeMap, HashSet};

use moonbayes_core::error::{Result, input, require};
use moonbayes_core::limits;

use super::layer::{Linear, SEPARATORS, mentions, split};

type Chain<'a> = Vec<&'a Linear<'a>>;

/// Layers in an order that fits the data.
pub struct Arrangement<'a> {
    pub chain: Chain<'a>,
    /// Why this may not be the network, unless it is the only possibility.
    pub ambiguity: Option<String>,
}

/// The widths that the data requires of the first layer's inputs and the last layer's outputs.
#[derive(Clone, Copy)]
pub struct DataShape {
    pub features: usize,
    /// The number of classes, or of a regression's targets.
    pub outputs: usize,
    pub is_regression: bool,
}

impl DataShape {
    fn can_end(self, width: usize) -> bool {
        width == self.outputs || (width, self.outputs, self.is_regression) == (1, 2, false)
    }

    fn describe(self) -> String {
        format!(
            "from the data's {} features to its {} {}",
            self.features,
            self.outputs,
            if self.is_regression { "targets" } else { "classes" }
        )
    }
}

pub fn listed(layers: &[&Linear]) -> String {
    let each: Vec<_> =
        layers.iter().map(|layer| format!("`{}` {}→{}", layer.name, layer.inputs, layer.outputs)).collect();
    if each.is_empty() { "none".to_owned() } else { each.join(", ") }
}

fn check_depth(layers: usize) -> Result<()> {
    limits::within("the number of Linear layers", layers, 1..=limits::DEPTH + 1)
}

/// The layers that `--layers` names.
pub fn from_names<'a>(layers: &'a [Linear<'a>], names: &[String], data_shape: DataShape) -> Result<Chain<'a>> {
    let find = |name: &String| {
        layers.iter().find(|layer| layer.name == name).ok_or_else(|| {
            let known = listed(&layers.iter().collect::<Chain>());
            input!("--layers names `{name}`, which is not one of its Linear layers: {known}")
        })
    };
    let chain = names.iter().map(find).collect::<Result<Chain>>()?;
    check_depth(chain.len())?;
    require!(
        chain[0].inputs == data_shape.features
            && chain.windows(2).all(|pair| pair[0].outputs == pair[1].inputs)
            && data_shape.can_end(chain[chain.len() - 1].outputs),
        "in the order of --layers, its layers ({}) do not lead {}",
        listed(&chain),
        data_shape.describe()
    );
    Ok(chain)
}

/// Finds an order of the layers that fits the data.
pub fn find<'a>(layers: &[&'a Linear<'a>], data_shape: DataShape) -> Result<Arrangement<'a>> {
    let copies: Option<Vec<_>> = modules(layers)
        .iter()
        .map(|module| {
            arrange(module, data_shape).ok().filter(|found| found.chain.len() == module.len() && module.len() > 1)
        })
        .collect();
    if let Some(mut copies) = copies.filter(|copies| copies.len() > 1) {
        copies.sort_by_key(|copy| copy.ambiguity.is_some());
        let Arrangement { chain, ambiguity } = copies.remove(0);
        let agree = |same: fn(&Linear, &Linear) -> bool| {
            copies.iter().all(|Arrangement { chain: other, .. }| {
                other.len() == chain.len() && other.iter().zip(&chain).all(|(a, b)| same(a, b))
            })
        };
        // Equal copies are one network under several names, unless they could be one block that is applied repeatedly.
        if agree(|a, b| a.equals(b)) && chain[chain.len() - 1].outputs != data_shape.features {
            return Ok(Arrangement { chain, ambiguity });
        }
        if agree(|a, b| split(a.name).1 == split(b.name).1) {
            let ambiguity = Some(format!("it contains {} whole networks", copies.len() + 1));
            return Ok(Arrangement { chain, ambiguity });
        }
    }
    // A layer that can only be the first or the last is applied once, however many names it has.
    let is_second_name = |index: usize, layer: &Linear| {
        (layers.iter().all(|other| other.outputs != layer.inputs)
            || layers.iter().all(|other| other.inputs != layer.outputs))
            && layers[..index].iter().any(|other| other.equals(layer))
    };
    let distinct = layers.iter().enumerate().filter(|(index, layer)| !is_second_name(*index, layer));
    arrange(&distinct.map(|(_, &layer)| layer).collect::<Chain>(), data_shape)
}

/// The layers, grouped by the outermost modules in which they differ, if those could be networks of their own.
fn modules<'a>(layers: &[&'a Linear<'a>]) -> Vec<Chain<'a>> {
    let at = |depth: usize| {
        let mut groups = BTreeMap::<_, Chain>::new();
        for &layer in layers {
            groups.entry(split(layer.name).0.split(SEPARATORS).nth(depth).unwrap_or("")).or_default().push(layer);
        }
        groups
    };
    let depth = layers.first().map_or(0, |layer| layer.name.split(SEPARATORS).count());
    let groups = (0..depth).map(at).find(|groups| groups.len() > 1).unwrap_or_default();
    // A numbered module beside bare layers is a step of their Sequential.
    let is_nested = groups.contains_key("") && groups.keys().any(|module| module.parse::<u64>().is_ok());
    if is_nested { Vec::new() } else { groups.into_values().collect() }
}

/// Splits a layer's name into runs of text and numbers, for natural sorting.
fn numbering(layer: &Linear) -> Vec<(String, Option<u64>)> {
    // Keras and Haiku count `dense`, `dense_1`, and so on. Elsewhere a name with no number may as well be the last.
    let is_zeroth = |part: &str| part == "dense" || (part == "linear" && layer.weight.0.ends_with('w'));
    let parts = layer.name.split(SEPARATORS).map(|part| format!("{part}{}.", if is_zeroth(part) { "_0" } else { "" }));
    let name: String = parts.collect();
    let run = |run: &[u8]| {
        let text = String::from_utf8_lossy(run);
        text.parse().map_or((text.to_string(), None), |number| (String::new(), Some(number)))
    };
    name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(run).collect()
}

fn arrange<'a>(layers: &[&'a Linear<'a>], data_shape: DataShape) -> Result<Arrangement<'a>> {
    check_depth(layers.len())?;
    // Words in the names never decide the order. They only make the order suggested in a message more likely to be
    // right.
    let mut layers = layers.to_vec();
    layers.sort_by_cached_key(|layer| {
        let early = mentions(layer.name, "i in inp input first stem enc encoder");
        (mentions(layer.name, "o out output last final head classifier dec decoder"), !early, numbering(layer))
    });
    // One layer comes before another if the first thing in which their names differ is a number.
    let names: Vec<_> = layers.iter().map(|layer| numbering(layer)).collect();
    let precedes = |one: usize, other: usize| {
        let difference = names[one].iter().zip(&names[other]).find(|(one, other)| one != other);
        matches!(difference, Some(((_, Some(one)), (_, Some(other)))) if one < other)
    };
    let search = |by_name: bool| {
        let earlier =
            |layer| (0..layers.len()).filter(|&other| by_name && precedes(other, layer)).map(|other| 1 << other).sum();
        let earlier = (0..layers.len()).map(earlier).collect();
        let mut search = Search {
            layers: &layers,
            data_shape,
            earlier,
            longest: Vec::new(),
            complete_orders: 0,
            dead_ends: HashSet::new(),
        };
        search.extend(&mut Vec::new(), 0, data_shape.features);
        (search.longest, search.complete_orders)
    };
    let (mut chain, complete_orders) = match search(true) {
        (_, 0) => search(false),
        by_name => by_name,
    };
    require!(
        chain.len() >= layers.len().min(2),
        "its layers ({}) do not lead {}; give the data with --data",
        listed(&layers),
        data_shape.describe()
    );
    layers.retain(|layer| !chain.iter().any(|used| used.name == layer.name));
    let ambiguity = match complete_orders {
        0 => Some(format!(
            "no path {} uses every layer: the longest leaves out {}",
            data_shape.describe(),
            listed(&layers)
        )),
        1 => misplaced_layer(&chain).map(|place| {
            format!("`{}` fits only inside a Sequential to which it does not belong", chain.remove(place).name)
        }),
        _ => Some("neither shapes nor names settle the order of its layers".to_owned()),
    };
    Ok(Arrangement { chain, ambiguity })
}

/// Finds a square layer that fits only inside a Sequential to which it does not belong. An unused square layer fits
/// anywhere that its width does, so its shape does not prove that it is used.
fn misplaced_layer(chain: &Chain) -> Option<usize> {
    let sequential = |layer: &Linear| {
        let parts: Vec<&str> = layer.name.split(SEPARATORS).collect();
        Some(parts[..parts.iter().position(|part| part.parse::<u64>().is_ok())?].join("."))
    };
    (1..chain.len() - 1).find(|&place| {
        let [before, own, after] = [place - 1, place, place + 1].map(|place| sequential(chain[place]));
        chain[place].inputs == chain[place].outputs && own.is_none() && before.is_some() && before == after
    })
}

/// A depth-first search for orders in which each layer's inputs match the previous layer's outputs. A set of layers is
/// a bit mask.
struct Search<'a, 'b> {
    layers: &'b [&'a Linear<'a>],
    data_shape: DataShape,
    /// For each layer, those that must come before it.
    earlier: Vec<u32>,
    longest: Chain<'a>,
    /// The number of orders that use every layer, counted up to two.
    complete_orders: usize,
    /// Sets of layers after which the rest cannot all be used.
    dead_ends: HashSet<u32>,
}

impl<'a> Search<'a, '_> {
    fn extend(&mut self, chain: &mut Chain<'a>, used: u32, width: usize) {
        if self.complete_orders > 1 || self.dead_ends.contains(&used) {
            return;
        }
        let before = self.complete_orders;
        if self.data_shape.can_end(width) {
            self.complete_orders += usize::from(chain.len() == self.layers.len());
            if chain.len() > self.longest.len() {
                self.longest.clone_from(chain);
            }
        }
        for (next, &layer) in self.layers.iter().enumerate() {
            if used & (1 << next) == 0 && self.earlier[next] & !used == 0 && layer.inputs == width {
                chain.push(layer);
                self.extend(chain, used | (1 << next), layer.outputs);
                chain.pop();
            }
        }
        if self.complete_orders == before {
            self.dead_ends.insert(used);
        }
    }
}

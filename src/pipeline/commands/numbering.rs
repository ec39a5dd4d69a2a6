//! Assigns seed numbers to imported networks.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use moonbayes_paper::measure::solution::Solution;

/// A network's weights, and its seed if its file gives one.
pub type NewNetwork<'a> = (Option<u64>, &'a [f32]);
/// Networks by their seeds.
type Numbered = BTreeMap<u64, Vec<f32>>;

/// Numbers independent networks, skipping duplicates. `seeds` are the run's, and gain the seeds of the imported
/// networks.
pub fn number_singles(
    incoming_networks: &[NewNetwork],
    stored: &BTreeMap<u64, Solution>,
    seeds: &mut BTreeSet<u64>,
) -> Numbered {
    let bits = bytemuck::cast_slice::<f32, u32>;
    let incoming: HashSet<_> = incoming_networks.iter().map(|(_, weights)| bits(weights)).collect();
    let mut known: HashSet<_> = stored.values().map(|solution| bits(solution.weights())).collect();
    // Importing a network that was trimmed away brings it back.
    seeds.extend(stored.values().filter(|one| incoming.contains(bits(one.weights()))).map(Solution::seed));
    // The numbers of networks that have gone are used first, so that importing them again makes the run whole.
    let mut gone: BTreeSet<u64> = seeds.iter().copied().filter(|seed| !stored.contains_key(seed)).collect();
    let mut next = seeds.iter().chain(stored.keys()).max().map_or(0, |last| last + 1);
    let mut fresh = Numbered::new();
    for (seed, weights) in incoming_networks.iter().filter(|(_, weights)| known.insert(bits(weights))) {
        let is_free = |seed: &u64| {
            !stored.contains_key(seed) && !fresh.contains_key(seed) && (gone.is_empty() || gone.contains(seed))
        };
        let seed = seed.filter(is_free).or(gone.first().copied()).unwrap_or(next);
        gone.remove(&seed);
        seeds.insert(seed);
        next = next.max(seed + 1);
        fresh.insert(seed, weights.to_vec());
    }
    fresh
}

/// Numbers chains, skipping duplicate chains but keeping repeated draws. A chain reuses the numbers of a known chain of
/// the same length if no stored network differs from it, and otherwise gets new numbers.
pub fn number_chains(
    incoming_networks: &[&[Vec<f32>]],
    stored: &BTreeMap<u64, Solution>,
    seeds: &mut BTreeSet<u64>,
    chains: &mut Vec<(u64, u64)>,
) -> Numbered {
    let mut fresh = Numbered::new();
    for &chain in incoming_networks {
        let fits = |&(first, end): &(u64, u64)| {
            let agrees = |(seed, weights): (u64, &Vec<f32>)| {
                stored
                    .get(&seed)
                    .map(|one| &one.trajectory.weights)
                    .or(fresh.get(&seed))
                    .is_none_or(|own| own == weights)
            };
            end - first == chain.len() as u64 && (first..).zip(chain).all(agrees)
        };
        let next = chains.last().map_or(0, |last| last.1);
        let (first, end) = chains.iter().copied().find(fits).unwrap_or((next, next + chain.len() as u64));
        if first == next {
            chains.push((first, end));
        }
        seeds.extend(first..end);
        fresh.extend((first..).zip(chain.iter().cloned()).filter(|(seed, _)| !stored.contains_key(seed)));
    }
    fresh
}

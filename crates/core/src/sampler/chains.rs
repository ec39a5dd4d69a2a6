//! Which moves of independent chains give their draws.
//!
//! The draws lie evenly over the later part of the chains. When the chains are continued, that part moves on, and the draws
//! that fall within it are kept.

use super::schedule::Step;
use crate::kernel::Particles;

/// The share of a chain's moves at the posterior that come before its first draw.
const WARM_UP_SHARE: f64 = 0.3;
/// The number of legs in one round. The tuning adapts between them.
const LEGS: usize = 12;

/// The fewest moves that give this number of draws.
pub fn shortest(draws: usize) -> usize {
    (draws as f64 / (1.0 - WARM_UP_SHARE)).ceil() as usize
}

/// The move, counted from 1, that gives each draw of a chain with this number of moves.
fn moves_of_draws(moves: usize, draws: usize) -> Vec<usize> {
    let kept = (((1.0 - WARM_UP_SHARE) * moves as f64) as usize).max(draws);
    (1..=draws).map(|draw| moves - kept + draw * kept / draws).collect()
}

/// The legs that take chains from one number of moves to another.
pub fn steps(from: usize, to: usize, draws: usize) -> Vec<Step> {
    let wanted = moves_of_draws(to, draws);
    let leg = |index: usize| {
        let [start, end] = [index, index + 1].map(|edge| from + edge * (to - from) / LEGS);
        let within = wanted.iter().filter(|&&number| start < number && number <= end);
        (end > start)
            .then(|| Step::Stay { moves: end - start, draws_after: within.map(|number| number - start).collect() })
    };
    (0..LEGS).filter_map(leg).collect()
}

/// The draws of chains that had the `earlier` ones after `from` moves, and gave the `later` ones on the way to `to` moves.
pub fn joined(earlier: &Particles, later: &Particles, [from, to]: [usize; 2], draws: usize) -> Particles {
    let had = moves_of_draws(from, draws);
    let still_wanted = moves_of_draws(to, draws).into_iter().filter(|&number| number <= from);
    let kept: Vec<usize> = still_wanted.map(|number| had.partition_point(|&had| had < number)).collect();
    let new = draws - kept.len();
    let chain = |chain: usize| {
        let kept = kept.iter().map(move |&draw| (earlier, chain * draws + draw));
        kept.chain((0..new).map(move |draw| (later, chain * new + draw)))
    };
    Particles::gathered((0..earlier.losses.len() / draws).flat_map(chain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn continued_chains_have_their_draws_in_order_and_evenly_over_their_later_part() {
        // A draw is the number of its move.
        let drawn = |from: usize, to: usize| {
            let (mut done, mut numbers) = (from, Vec::new());
            for step in steps(from, to, 32) {
                let Step::Stay { moves, draws_after } = step else { panic!("chains stay at the posterior") };
                numbers.extend(draws_after.iter().map(|number| (done + number) as f64));
                done += moves;
            }
            assert_eq!(done, to);
            Particles { particles: vec![0.0; 2 * numbers.len()], losses: numbers.repeat(2) }
        };
        let mut length = shortest(32);
        let mut draws = drawn(0, length);
        for longer in [69, 104, 312, 470, 2000] {
            draws = joined(&draws, &drawn(length, longer), [length, longer], 32);
            length = longer;
            let (first, second) = draws.losses.split_at(32);
            assert!(first == second && first.is_sorted_by(|a, b| a < b), "{first:?}");
            assert!(first[0] > 0.3 * length as f64 && first[0] < 0.36 * length as f64 && first[31] == length as f64);
        }
    }
}

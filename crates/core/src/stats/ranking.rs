//! The one rule by which estimates are ranked: one is ahead of another only if their intervals do not overlap.

use super::Estimate;

/// The best and the worst rank that an estimate may have, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rank {
    pub best: usize,
    pub worst: usize,
}

/// Each estimate's rank, where lower values are better. An estimate without an interval is not ranked.
pub fn rank(estimates: &[Estimate]) -> Vec<Option<Rank>> {
    let ranked: Vec<&Estimate> = estimates.iter().filter(|estimate| !estimate.low().is_nan()).collect();
    let rank_of = |own: &Estimate| {
        let ahead = ranked.iter().filter(|other| other.high() < own.low()).count();
        let behind = ranked.iter().filter(|other| other.low() > own.high()).count();
        (!own.low().is_nan()).then(|| Rank { best: 1 + ahead, worst: ranked.len() - behind })
    };
    estimates.iter().map(rank_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_share_ranks_where_their_intervals_overlap() {
        let within_one = |value| Estimate::with_error(value, 1.0, 1.0);
        let estimates = [within_one(9.0), within_one(0.0), Estimate::without_interval(-5.0), within_one(1.9)];
        let ranks: Vec<_> = rank(&estimates).iter().map(|rank| rank.map(|rank| (rank.best, rank.worst))).collect();
        assert_eq!(ranks, [Some((3, 3)), Some((1, 2)), None, Some((1, 2))]);
    }
}

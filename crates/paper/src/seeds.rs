//! A set of seeds, written as ranges: `500`, `500..1000` or `0..10,20..30`.

use std::fmt;
use std::str::FromStr;

use moonbayes_core::error::{Error, Result, input, require};
use moonbayes_core::limits;
use serde::{Deserialize, Serialize};

/// A set of seeds, in rising order. Collect one from numbers, as `(0..100).collect()`, or parse it from `"0..10,20..30"`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Seeds(Vec<u64>);

impl std::ops::Deref for Seeds {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.0
    }
}

#[doc(hidden)]
impl Seeds {
    pub fn has(&self, seed: u64) -> bool {
        self.binary_search(&seed).is_ok()
    }

    #[must_use]
    pub fn union(&self, other: &[u64]) -> Self {
        self.iter().chain(other).copied().collect()
    }
}

impl FromIterator<u64> for Seeds {
    fn from_iter<I: IntoIterator<Item = u64>>(seeds: I) -> Self {
        let mut seeds = Vec::from_iter(seeds);
        seeds.sort();
        seeds.dedup();
        Self(seeds)
    }
}

impl FromStr for Seeds {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut ranges = Vec::new();
        let mut count = 0u64;
        for part in text.split(',') {
            let unclear = || input!("write a count such as 500 or a range such as 500..1000, not `{text}`");
            let bound = |digits: &str| digits.trim().parse::<u64>().map_err(|_| unclear());
            let range = match part.split_once("..") {
                Some((first, end)) => bound(first)?..bound(end)?,
                // "1,000" and "3,7" are not lists of counts.
                None if text.contains(',') => return Err(unclear()),
                None => 0..bound(part)?,
            };
            require!(!range.is_empty(), "`{}` holds no seeds; ask for at least one", part.trim());
            count = count.saturating_add(range.end - range.start);
            require!(count <= limits::SEEDS as u64, "`{text}` is over the limit of {} seeds", limits::SEEDS);
            require!(range.end <= limits::SEED_NUMBER, "seeds are numbered below {}", limits::SEED_NUMBER);
            ranges.push(range);
        }
        Ok(ranges.into_iter().flatten().collect())
    }
}

impl fmt::Display for Seeds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ranges = self.chunk_by(|a, b| a + 1 == *b).map(|run| format!("{}..{}", run[0], run[run.len() - 1] + 1));
        out.write_str(&ranges.collect::<Vec<_>>().join(","))
    }
}

impl TryFrom<String> for Seeds {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Seeds> for String {
    fn from(seeds: Seeds) -> Self {
        seeds.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_merge_and_round_trip() {
        let seeds: Seeds = "7..9, 0..3,2..5".parse().unwrap();
        assert_eq!(seeds.to_string(), "0..5,7..9");
        assert_eq!(*"3".parse::<Seeds>().unwrap(), [0, 1, 2]);
        for wrong in ["0", "5..5", "9..2", "-1", "1,000", "99999999999", ""] {
            assert!(wrong.parse::<Seeds>().is_err(), "{wrong}");
        }
    }
}

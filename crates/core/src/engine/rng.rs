//! One random stream for each lane, advanced together: Gaussian noise and batch indices.

use super::{Block, LANES, Lanes, vectorized};
use crate::math::{ln, sin_cos_pi};
use crate::random::Key;

/// The state of one xoshiro128++ generator (Blackman and Vigna, 2021).
#[derive(Clone, Copy)]
pub struct Generator(pub [u32; 4]);

impl Generator {
    pub fn new(key: Key) -> Self {
        let mut stream = key.stream();
        Self(std::array::from_fn(|_| (stream.bits() >> 32) as u32))
    }
}

/// A generator for each lane.
#[derive(Clone)]
pub struct LaneRng {
    state: [Lanes<u32>; 4],
}

impl LaneRng {
    pub fn new(keys: Lanes<Key>) -> Self {
        Self::from_generators(keys.map(Generator::new))
    }

    pub fn from_generators(generators: Lanes<Generator>) -> Self {
        Self { state: std::array::from_fn(|word| generators.map(|generator| generator.0[word])) }
    }

    /// The current state of one lane's generator.
    pub fn generator(&self, lane: usize) -> Generator {
        Generator(self.state.map(|word| word[lane]))
    }

    /// Fills rows with random bits.
    fn bits(&mut self, rows: &mut [Lanes<u32>]) {
        vectorized(
            #[inline(always)]
            || {
                let [mut a, mut b, mut c, mut d] = self.state;
                for row in rows {
                    for lane in 0..LANES {
                        row[lane] = a[lane].wrapping_add(d[lane]).rotate_left(7).wrapping_add(a[lane]);
                        let carried = b[lane] << 9;
                        c[lane] ^= a[lane];
                        d[lane] ^= b[lane];
                        b[lane] ^= c[lane];
                        a[lane] ^= d[lane];
                        c[lane] ^= carried;
                        d[lane] = d[lane].rotate_left(11);
                    }
                }
                self.state = [a, b, c, d];
            },
        );
    }

    /// Uniform on (0, 1).
    pub fn uniform(&mut self) -> Lanes<f64> {
        let mut row = [[0; LANES]];
        self.bits(&mut row);
        row[0].map(|bits| (f64::from(bits) + 0.5) / (1u64 << 32) as f64)
    }

    /// Fills a block with standard normal numbers.
    pub fn gaussian(&mut self, block: &mut Block) {
        let half = block.dim() / 2;
        let (first, rest) = block.rows_mut().split_at_mut(half);
        let (second, odd) = rest.split_at_mut(half);
        self.box_muller(first, second);
        if !odd.is_empty() {
            self.box_muller(odd, &mut [[0.0; LANES]]);
        }
    }

    fn box_muller(&mut self, first: &mut [Lanes<f32>], second: &mut [Lanes<f32>]) {
        self.bits(bytemuck::cast_slice_mut(first));
        self.bits(bytemuck::cast_slice_mut(second));
        vectorized(
            #[inline(always)]
            || {
                for (a, b) in first.as_flattened_mut().iter_mut().zip(second.as_flattened_mut()) {
                    let (radial, angular) = (a.to_bits(), b.to_bits());
                    let uniform = ((radial >> 1) as i32 as f32 + 0.5) / (1u32 << 31) as f32;
                    // The angle covers half a circle, and the radius's spare bit chooses which half.
                    let radius = f32::from_bits((-2.0 * ln(uniform)).sqrt().to_bits() ^ (radial << 31));
                    let (sin, cos) = sin_cos_pi(angular as i32 as f32 / (1u64 << 32) as f32);
                    (*a, *b) = (radius * cos, radius * sin);
                }
            },
        );
    }

    /// Fills each lane with indices drawn from `0..bound` with replacement.
    pub fn indices(&mut self, rows: &mut [Lanes<u32>], bound: usize) {
        self.bits(rows);
        vectorized(
            #[inline(always)]
            || rows.as_flattened_mut().iter_mut().for_each(|bits| *bits = scale(*bits, bound as u32)),
        );
    }

    /// Fills each lane with its own permutation of `0..rows.len()`, by the inside-out Fisher–Yates shuffle.
    pub fn permutations(&mut self, rows: &mut [Lanes<u32>]) {
        self.bits(rows);
        vectorized(
            #[inline(always)]
            || {
                for i in 0..rows.len() {
                    let mut picks = rows[i];
                    for pick in &mut picks {
                        *pick = scale(*pick, i as u32 + 1);
                    }
                    for lane in 0..LANES {
                        let pick = picks[lane] as usize;
                        rows[i][lane] = rows[pick][lane];
                        rows[pick][lane] = i as u32;
                    }
                }
            },
        );
    }
}

/// Maps random bits to `0..bound`, with a bias of at most bound/2³².
#[inline(always)]
fn scale(bits: u32, bound: u32) -> u32 {
    ((u64::from(bits) * u64::from(bound)) >> 32) as u32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{mean, normal_cdf};

    fn rng() -> LaneRng {
        LaneRng::new(std::array::from_fn(|lane| Key::new("test").with(lane as u64)))
    }

    #[test]
    fn gaussian_noise_is_normal_and_its_halves_are_uncorrelated() {
        let mut block = Block::zeros(20_001);
        rng().gaussian(&mut block);
        let mut draws: Vec<f64> = block.iter().map(|&x| x.into()).collect();
        let count = draws.len() as f64;
        let products: Vec<f64> = draws.iter().zip(&draws[10_000 * LANES..]).map(|(a, b)| a * b).collect();
        assert!(mean(&products).abs() < 4.0 / (products.len() as f64).sqrt());
        draws.sort_by(f64::total_cmp);
        let gaps = draws.iter().enumerate().map(|(i, &x)| (normal_cdf(x) - i as f64 / count).abs());
        // Kolmogorov's statistic passes 1.95/√n one time in a thousand.
        assert!(gaps.fold(0.0, f64::max) < 1.95 / count.sqrt());
    }

    #[test]
    fn every_order_of_four_is_equally_likely() {
        let (mut rng, mut rows) = (rng(), [[0; LANES]; 4]);
        let mut counts = std::collections::BTreeMap::new();
        for _ in 0..1500 {
            rng.permutations(&mut rows);
            (0..LANES).for_each(|lane| *counts.entry(rows.map(|row| row[lane])).or_insert(0.0) += 1.0);
        }
        assert_eq!(counts.len(), 24);
        let chi_square: f64 = counts.values().map(|count: &f64| (count - 1000.0).powi(2) / 1000.0).sum();
        assert!(chi_square < 49.7, "{chi_square} is past the 99.9% point for 23 degrees of freedom");
    }
}

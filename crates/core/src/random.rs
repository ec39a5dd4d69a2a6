//! Random streams, each keyed by what it is for, so that no result depends on the order of work.

use std::f64::consts::TAU;

const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

/// SplitMix64's output function (Steele, Lea and Flood, 2014).
#[inline]
fn mix(mut z: u64) -> u64 {
    z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

/// The key of a stream: a purpose, refined by numbers such as a seed and an epoch.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Key(u64);

impl Key {
    pub fn new(purpose: &str) -> Self {
        purpose.bytes().fold(Self(0), |key, byte| key.with(byte.into()))
    }

    #[must_use]
    #[inline]
    pub fn with(self, number: u64) -> Self {
        Self(mix(mix(self.0.wrapping_add(GOLDEN)) ^ number))
    }

    pub fn stream(self) -> Stream {
        Stream(self.0)
    }
}

/// A SplitMix64 generator. It is written out here because stored runs rest on its exact values.
#[derive(Clone, Debug)]
pub struct Stream(u64);

impl Stream {
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN);
        mix(self.0)
    }

    /// Uniform on (0, 1), never either end.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        ((self.bits() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * libm::log(self.uniform())).sqrt() * libm::cos(TAU * self.uniform())
    }

    /// A Gamma variate with the scale 1, by the method of Marsaglia and Tsang (2000).
    pub fn gamma(&mut self, shape: f64) -> f64 {
        if shape < 1.0 {
            return self.gamma(shape + 1.0) * libm::pow(self.uniform(), 1.0 / shape);
        }
        let d = shape - 1.0 / 3.0;
        loop {
            let normal = self.normal();
            let cube = (1.0 + normal / (9.0 * d).sqrt()).powi(3);
            if cube > 0.0 && libm::log(self.uniform()) < 0.5 * normal * normal + d * (1.0 - cube + libm::log(cube)) {
                return d * cube;
            }
        }
    }

    /// Uniform on `0..bound`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    pub fn permutation(&mut self, length: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..length).collect();
        for i in 1..length {
            order.swap(i, self.below(i + 1));
        }
        order
    }

    /// At most `most` indices from `0..length`, drawn without replacement.
    pub fn subset(&mut self, length: usize, most: usize) -> Vec<usize> {
        let mut chosen = self.permutation(length);
        chosen.truncate(most);
        chosen
    }

    /// One random index from each block of `stride` in `0..length`, in order. Evenly spaced indices would miss part of
    /// a periodic pattern, such as interleaved chains.
    pub fn thinning(&mut self, length: usize, stride: usize) -> Vec<usize> {
        (0..length).step_by(stride).map(|first| first + self.below(stride.min(length - first))).collect()
    }

    /// A bootstrap resample: as many items again, drawn with replacement.
    pub fn resample<T: Clone>(&mut self, items: &[T]) -> Vec<T> {
        items.iter().map(|_| items[self.below(items.len())].clone()).collect()
    }
}

impl rand::RngCore for Stream {
    fn next_u32(&mut self) -> u32 {
        (self.bits() >> 32) as u32
    }

    fn next_u64(&mut self) -> u64 {
        self.bits()
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        bytes.fill_with(|| self.bits() as u8);
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), rand::Error> {
        self.fill_bytes(bytes);
        Ok(())
    }
}

/// A hash of the values' bits: equal for exact duplicates, and otherwise effectively random.
pub fn hash(values: &[f32]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(values))
}

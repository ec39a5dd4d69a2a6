//! Sixteen parameter vectors stored parameter by parameter, one vector to a lane.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

pub const LANES: usize = 16;

/// One value for each lane.
pub type Lanes<T> = [T; LANES];

/// Spreads up to sixteen items over the lanes; spare lanes repeat the last item, and their results are ignored.
pub fn lanes_of<'a, T, U>(items: &'a [T], value: impl Fn(&'a T) -> U) -> Lanes<U> {
    std::array::from_fn(|lane| value(&items[lane.min(items.len() - 1)]))
}

/// One parameter of every lane, filling one cache line.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Row(pub Lanes<f32>);

/// Dereferences to all its numbers in one slice, for updates that treat every number alike.
#[derive(Clone, Debug)]
pub struct Block(Vec<Row>);

impl Block {
    pub fn zeros(dim: usize) -> Self {
        Self(vec![Row::zeroed(); dim])
    }

    /// A block of up to sixteen vectors, spread as by [`lanes_of`].
    pub fn from_vectors(vectors: &[impl AsRef<[f32]>]) -> Self {
        let vectors = lanes_of(vectors, AsRef::as_ref);
        Self((0..vectors[0].len()).map(|i| Row(vectors.map(|vector| vector[i]))).collect())
    }

    #[inline]
    pub fn dim(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn rows(&self) -> &[Lanes<f32>] {
        bytemuck::cast_slice(&self.0)
    }

    #[inline]
    pub fn rows_mut(&mut self) -> &mut [Lanes<f32>] {
        bytemuck::cast_slice_mut(&mut self.0)
    }

    pub fn lane(&self, lane: usize) -> Vec<f32> {
        self.rows().iter().map(|row| row[lane]).collect()
    }
}

impl Deref for Block {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Block {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

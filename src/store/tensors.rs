//! safetensors files, written a row at a time so that no second copy of the results is ever in memory.

use std::borrow::Cow;
use std::io::{self, Write};

pub use moonbayes_input::tensor_reader::Reader;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde_json::{Map, Value, json};

/// A tensor, as the bytes of each entry along its first axis.
pub struct Rows<'a> {
    pub name: String,
    pub kind: Dtype,
    /// The shape of one row.
    pub shape: Vec<usize>,
    pub rows: Vec<Cow<'a, [u8]>>,
}

impl<'a> Rows<'a> {
    pub fn order_in_a_file(&self, other: &Self) -> std::cmp::Ordering {
        other.kind.cmp(&self.kind).then(self.name.cmp(&other.name))
    }

    pub fn from_floats(name: &str, shape: Vec<usize>, rows: impl Iterator<Item = &'a [f32]>) -> Self {
        Self {
            name: name.to_owned(),
            kind: Dtype::F32,
            shape,
            rows: rows.map(|row| bytemuck::cast_slice(row).into()).collect(),
        }
    }
}

/// Writes the same bytes as `safetensors::serialize`, but with the metadata in a fixed order.
pub fn write(out: &mut dyn Write, mut tensors: Vec<Rows>, metadata: &[(&str, String)]) -> io::Result<()> {
    tensors.sort_by(Rows::order_in_a_file);
    let mut end = 0;
    let describe = |tensor: &Rows| {
        let start = end;
        let shape = [&[tensor.rows.len()], &tensor.shape[..]].concat();
        end += tensor.rows.iter().map(|row| row.len()).sum::<usize>();
        (tensor.name.clone(), TensorInfo { dtype: tensor.kind, shape, data_offsets: (start, end) })
    };
    let described = Metadata::new(None, tensors.iter().map(describe).collect()).expect("rows of one length");
    let metadata: Map<String, Value> = metadata.iter().map(|(key, value)| ((*key).to_owned(), json!(value))).collect();
    let mut header = Map::from_iter([("__metadata__".to_owned(), metadata.into())]);
    header.extend(json!(described).as_object().cloned().unwrap_or_default());
    let mut header = serde_json::to_vec(&header)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)?;
    tensors.iter().flat_map(|tensor| &tensor.rows).try_for_each(|row| out.write_all(row))
}

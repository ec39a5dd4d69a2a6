//! safetensors files, written and read a row at a time so that no second copy of the results is ever in memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde_json::{Map, Value, json};

/// A smaller file is read in one call, which is quicker than a call for each row.
const SMALL: u64 = 1 << 24;

/// A tensor, as the bytes of each entry along its first axis.
pub struct Rows<'a> {
    pub name: String,
    pub kind: Dtype,
    /// Of one row.
    pub shape: Vec<usize>,
    pub rows: Vec<Cow<'a, [u8]>>,
}

/// Writes the same bytes as `safetensors::serialize`, but with the metadata in a fixed order.
pub fn write(out: &mut dyn Write, mut tensors: Vec<Rows>, metadata: &[(&str, String)]) -> io::Result<()> {
    tensors.sort_by(|a, b| b.kind.cmp(&a.kind).then(a.name.cmp(&b.name)));
    let mut end = 0;
    let describe = |tensor: &Rows| {
        let (start, shape) = (end, [&[tensor.rows.len()], &tensor.shape[..]].concat());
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

trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

pub struct Reader {
    source: Box<dyn Source>,
    pub header: Metadata,
    /// Where the tensors' bytes begin.
    start: u64,
}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut source: Box<dyn Source> = match path.metadata()?.len() {
            ..SMALL => Box::new(Cursor::new(std::fs::read(path)?)),
            _ => Box::new(File::open(path)?),
        };
        let mut length = [0; 8];
        source.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        let mut header = Vec::new();
        source.by_ref().take(length.min(SMALL)).read_to_end(&mut header)?;
        Ok(Self { header: serde_json::from_slice(&header)?, source, start: length.saturating_add(8) })
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        Some(self.header.metadata().as_ref()?.get(key)?)
    }

    /// Passes the whole file on.
    pub fn copy_to(&mut self, out: &mut dyn Write) -> io::Result<u64> {
        self.source.rewind()?;
        io::copy(&mut self.source, out)
    }

    /// Passes on all that follows the header.
    pub fn copy_tensors_to(&mut self, out: &mut dyn Write) -> io::Result<u64> {
        self.source.seek(SeekFrom::Start(self.start))?;
        io::copy(&mut self.source, out)
    }

    /// How many rows a tensor has.
    pub fn rows(&self, name: &str) -> Option<usize> {
        self.header.info(name)?.shape.first().copied()
    }

    pub fn row<N: bytemuck::Pod>(&mut self, name: &str, row: usize) -> Option<Vec<N>> {
        let (first, end) = self.header.info(name)?.data_offsets;
        let width = (end - first) / self.rows(name).filter(|&rows| row < rows)?;
        let mut values = vec![N::zeroed(); width / size_of::<N>()];
        self.source.seek(SeekFrom::Start(self.start + (first + row * width) as u64)).ok()?;
        self.source.read_exact(bytemuck::cast_slice_mut(&mut values)).ok()?;
        Some(values)
    }
}

//! A safetensors file, read a part at a time so that no second copy of its numbers is ever in memory.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use moonbayes_core::error::{Result, input};
use safetensors::tensor::{Metadata, TensorView};

use crate::tensor_file;

/// A smaller file is read in one call, which is quicker than a call for each row.
const SMALL: u64 = 1 << 24;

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

    /// Copies the whole file to `out`.
    pub fn copy_to(&mut self, out: &mut dyn Write) -> io::Result<u64> {
        self.source.rewind()?;
        io::copy(&mut self.source, out)
    }

    /// Copies everything after the header to `out`.
    pub fn copy_tensors_to(&mut self, out: &mut dyn Write) -> io::Result<u64> {
        self.source.seek(SeekFrom::Start(self.start))?;
        io::copy(&mut self.source, out)
    }

    /// The number of rows in a tensor.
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

    /// Whether the file is as long as its header says.
    pub(crate) fn is_whole(&mut self) -> bool {
        self.source.seek(SeekFrom::End(0)).ok() == self.start.checked_add(self.header.data_len() as u64)
    }

    /// Reads a range of a tensor's entries, indexed as if it were flattened. The tensor must be in the file.
    pub(crate) fn numbers(&mut self, name: &str, places: Range<usize>) -> Result<Vec<f64>> {
        let info = self.header.info(name).expect("a tensor of this file");
        let kind = info.dtype;
        let size = info.dtype.bitsize() / 8;
        tensor_file::check_type(name, kind)?;
        let mut bytes = vec![0; places.len() * size];
        let start = self.start + (info.data_offsets.0 + places.start * size) as u64;
        let read = self.source.seek(SeekFrom::Start(start)).and_then(|_| self.source.read_exact(&mut bytes));
        read.map_err(|error| input!("cannot read `{name}`: {error}"))?;
        let view = TensorView::new(kind, vec![places.len()], &bytes);
        tensor_file::numbers(name, &view.map_err(|error| input!("cannot read `{name}`: {error}"))?, false)
    }
}

//! Opens a user's safetensors file.

use std::collections::HashMap;
use std::path::Path;

use candle_core::safetensors::Load;
use candle_core::{DType, Device};
use moonbayes_core::advice::shell_word;
use moonbayes_core::error::{Result, input, require};
use moonbayes_core::limits;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

pub type Metadata = HashMap<String, String>;

/// A Python command that flattens a checkpoint and leaves out its optimizers. It copies each tensor, because
/// safetensors refuses shared storage.
const CONVERT: &str = "import sys, torch, safetensors.torch as s; \
    f = lambda d, p: [(p[1:], d.detach().clone().contiguous())] if torch.is_tensor(d) \
    else [t for k in d for t in f(d[k], f\"{p}.{k}\")] if isinstance(d, dict) and \"param_groups\" not in d else []; \
    s.save_file(dict(f(torch.load(sys.argv[1], map_location=\"cpu\"), \"\")), sys.argv[2])";

/// Calls `unpack` on the file's tensors and metadata, and adds the file's name to any error.
pub fn read<T>(path: &Path, unpack: impl FnOnce(&SafeTensors, &Metadata) -> Result<T>) -> Result<T> {
    let unreadable = |error| input!("cannot read {}: {error}", path.display());
    // The file, its numbers in `f64` and the networks are all in memory at once.
    limits::storable(std::fs::metadata(path).map_err(unreadable)?.len() as f64, "the number of networks in one file")?;
    let bytes = std::fs::read(path).map_err(unreadable)?;
    let file = SafeTensors::deserialize(&bytes).map_err(|error| {
        if !bytes.starts_with(b"PK") && !bytes.starts_with(b"\x80") {
            return input!(
                "{}: is not a whole safetensors file ({error}); save it with safetensors.torch.save_file",
                path.display()
            );
        }
        let [from, to] =
            [path, &path.with_extension("converted.safetensors")].map(|path| shell_word(&path.to_string_lossy()));
        input!("{} is in PyTorch's own format; convert it with\npython -c '{CONVERT}' {from} {to}", path.display())
    })?;
    let metadata = SafeTensors::read_metadata(&bytes).ok().and_then(|(_, header)| header.metadata().clone());
    unpack(&file, &metadata.unwrap_or_default()).map_err(|error| error.within(path.display()))
}

pub fn check_type(name: &str, kind: Dtype) -> Result<()> {
    require!(
        [Dtype::F16, Dtype::BF16, Dtype::F32, Dtype::F64].contains(&kind),
        "`{name}` contains {kind}, not floating-point numbers of 16 bits or more; convert it to float32"
    );
    Ok(())
}

/// A tensor's numbers in order, with its last two axes swapped if it is `transposed`.
pub fn numbers(name: &str, view: &TensorView, transposed: bool) -> Result<Vec<f64>> {
    check_type(name, view.dtype())?;
    let tensor = view.load(&Device::Cpu).and_then(|tensor| if transposed { tensor.t() } else { Ok(tensor) });
    let values = tensor.and_then(|tensor| tensor.to_dtype(DType::F64)?.flatten_all()?.to_vec1());
    values.map_err(|error| input!("cannot read `{name}`: {error}"))
}

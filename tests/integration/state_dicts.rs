//! State dicts as people save them.

use std::collections::{BTreeMap, HashMap};

use candle_core::{DType, Device, Tensor};

use crate::support::{Lab, assert_has};

/// A state dict for the moons, which have two features and two classes.
#[derive(Clone, Default)]
struct Dict {
    tensors: BTreeMap<String, Tensor>,
    tied: HashMap<String, String>,
}

/// `names` lead through `widths`.
fn mlp(names: &str, widths: &[usize]) -> Dict {
    Dict::default().layers(names, widths)
}

impl Dict {
    fn with(mut self, name: &str, shape: &[usize]) -> Self {
        let salt = self.tensors.len() as f64;
        let value = |i| (1.7 * (i * i) as f64 + 2.3 * salt).sin() as f32 * 0.7 + 0.2;
        let values = (0..shape.iter().product::<usize>()).map(value).collect();
        self.tensors.insert(name.to_owned(), Tensor::from_vec(values, shape, &Device::Cpu).unwrap());
        self
    }

    fn whole(mut self, name: &str, shape: &[usize]) -> Self {
        self.tensors.insert(name.to_owned(), Tensor::ones(shape, DType::I64, &Device::Cpu).unwrap());
        self
    }

    fn layers(self, names: &str, widths: &[usize]) -> Self {
        names.split(',').zip(widths.windows(2)).fold(self, |dict, (name, pair)| {
            dict.with(&format!("{name}.weight"), &[pair[1], pair[0]]).with(&format!("{name}.bias"), &[pair[1]])
        })
    }

    fn tie(mut self, name: &str, kept: &str, parts: &[&str]) -> Self {
        for part in parts {
            self.tensors.remove(&format!("{name}.{part}"));
            self.tied.insert(format!("{name}.{part}"), format!("{kept}.{part}"));
        }
        self
    }

    fn changed(&self, change: impl Fn(&str, &Tensor) -> (String, Tensor)) -> Self {
        Self { tensors: self.tensors.iter().map(|(name, tensor)| change(name, tensor)).collect(), ..self.clone() }
    }

    fn saved(&self) -> Lab {
        let lab = Lab::new();
        lab.write("net.safetensors", safetensors::serialize(&self.tensors, Some(self.tied.clone())).unwrap());
        lab
    }

    /// The mean cross-entropy on the moons, with the layers applied in this order.
    fn loss(&self, lab: &Lab, order: &str) -> f64 {
        let get = |name: String| self.tensors[self.tied.get(&name).unwrap_or(&name)].to_dtype(DType::F64).unwrap();
        let table = lab.read("moons.csv");
        let rows = table.lines().skip(1).map(|row| row.split(',').map(|cell| cell.parse::<f64>().unwrap()));
        let table = Tensor::new(rows.map(Vec::from_iter).collect::<Vec<_>>(), &Device::Cpu).unwrap();
        let mut values = table.narrow(1, 0, 2).unwrap().contiguous().unwrap();
        for (depth, name) in order.split(',').enumerate() {
            let inputs = if depth == 0 { values } else { values.relu().unwrap() };
            let product = inputs.matmul(&get(format!("{name}.weight")).t().unwrap()).unwrap();
            values = product.broadcast_add(&get(format!("{name}.bias"))).unwrap();
        }
        let (logits, rows) = (values.to_vec2::<f64>().unwrap(), table.to_vec2::<f64>().unwrap());
        let loss = |(logits, row): (&Vec<f64>, &Vec<f64>)| {
            let logits = if logits.len() == 1 { vec![0.0, logits[0]] } else { logits.clone() };
            logits.iter().map(|logit| logit.exp()).sum::<f64>().ln() - logits[row[2] as usize]
        };
        logits.iter().zip(&rows).map(loss).sum::<f64>() / rows.len() as f64
    }

    /// Imports the lab's file, whose last network must be this dict's layers in `order`. Returns what was said.
    #[track_caller]
    fn matches(&self, lab: &Lab, flags: &str, order: &str) -> String {
        let said = lab.run(&format!("{IMPORT} {flags}")).err;
        assert_has(&said, &format!("Layers: {}.", order.replace(',', " → ")));
        let (ours, right) = (lab.numbers("run/solutions.csv", "loss").pop().unwrap(), self.loss(lab, order));
        assert!((ours - right).abs() < 1e-5 * right.max(1.0), "{order}: {ours}, not {right}");
        said
    }

    #[track_caller]
    fn imports(&self, order: &str) -> String {
        self.matches(&self.saved(), "", order)
    }

    /// It must be refused for `cause`, with an example of `--layers` that works. Returns what that import said.
    #[track_caller]
    fn asks(&self, cause: &str, example: &str) -> String {
        let lab = self.saved();
        let said = lab.exits(2, IMPORT).err;
        assert_has(&said, cause);
        assert!(said.trim_end().ends_with(&format!("--layers {example}")), "{said}");
        self.matches(&lab, &format!("--layers {example}"), example)
    }
}

const IMPORT: &str = "import run net.safetensors --data moons.csv";
const BOTH: &[&str] = &["weight", "bias"];

#[test]
fn shapes_and_numbers_settle_the_order() {
    for (names, widths) in [
        ("fc1,fc2,fc10,fc11", [2, 2, 2, 2, 2]),
        ("layers.0,layers.2,layers.10,layers.12", [2, 2, 2, 2, 1]),
        ("0,1.0,1.2,2", [2, 2, 2, 2, 2]),
        ("net.0.lin,net.1.fc,net.2,net.10.a", [2, 2, 2, 2, 2]),
        ("input,hidden.0,hidden.1,out", [2, 4, 4, 4, 1]),
        ("fc1,fc2,fc3,fc", [2, 4, 4, 4, 1]),
        ("dense,dense_1,dense_2,dense_3", [2, 2, 2, 2, 2]),
        ("fc4,fc3,fc2,fc1", [2, 5, 4, 3, 1]),
    ] {
        assert!(!mlp(names, &widths).imports(names).contains("Left out"));
    }
}

#[test]
fn an_order_that_is_not_settled_is_asked_for() {
    for (names, widths) in [
        ("fc_i,fc_h,fc_o", &[2, 2, 2, 1][..]),
        ("input,hidden.0,hidden.1,out", &[2, 2, 2, 2, 1]),
        ("fc1,fc2,fc", &[2, 2, 2, 2]),
        ("enc.0,enc.2,dec.0,dec.2", &[2, 4, 4, 4, 1]),
    ] {
        mlp(names, widths).asks("neither shapes nor names settle", names);
    }
}

#[test]
fn given_layers_are_checked_and_may_repeat() {
    let dict = mlp("a,b,c", &[2, 4, 4, 1]);
    let lab = dict.saved();
    for (layers, cause) in [
        ("a,x,c", "`x`, which is not one of its Linear layers: `a` 2→4, `b` 4→4, `c` 4→1"),
        ("a,c,b", "(`a` 2→4, `c` 4→1, `b` 4→4) do not lead"),
        ("b,c", "from the data's 2 features"),
        ("a,b", "to its 2 classes"),
        ("a", "(`a` 2→4) do not lead"),
    ] {
        lab.refuses(2, &format!("{IMPORT} --layers {layers}"), cause);
    }
    dict.matches(&lab, "--layers a,b,b,c", "a,b,b,c");
}

#[test]
fn a_tied_layer_is_applied_as_often_as_it_is_used() {
    for parts in [BOTH, &["weight"]] {
        mlp("0,2,4,6", &[2, 4, 4, 4, 1]).tie("4", "2", parts).imports("0,2,4,6");
    }
    let dict = mlp("net.0,net.2,net.4", &[2, 4, 4, 1]);
    dict.clone().tie("net.4", "top", BOTH).layers("top", &[4, 1]).imports("net.0,net.2,net.4");
    let twice = dict.clone().tie("z1", "net.0", BOTH).tie("z2", "net.2", BOTH).tie("z3", "net.4", BOTH);
    twice.imports("z1,z2,z3");
    // This may be a second name or a second use.
    dict.tie("square", "net.2", BOTH).asks("neither shapes nor names", "net.0,net.2,square,net.4");
}

#[test]
fn what_serves_only_the_training_is_left_out_and_listed() {
    let dict = mlp("net.0,net.2", &[2, 4, 2]).with("criterion.pos_weight", &[1]).with("loss_fn.weight", &[2]);
    let said = dict.whole("n_averaged", &[]).imports("net.0,net.2");
    assert_has(&said, "Left out: criterion.pos_weight, loss_fn.weight, n_averaged.");
    for copy in ["ema.module.fc1,ema.module.fc2", "fc1_ema,fc2_ema"] {
        let said = mlp("fc1,fc2", &[2, 4, 2]).layers(copy, &[2, 4, 2]).imports("fc1,fc2");
        assert_has(&said, &format!("{}.weight.", copy.split(',').next_back().unwrap()));
    }
    mlp("ema.0,ema.2", &[2, 4, 1]).imports("ema.0,ema.2");
}

#[test]
fn what_may_change_the_function_is_left_out_only_when_the_layers_are_given() {
    let dict = || mlp("net.0,net.2", &[2, 4, 1]);
    for (dict, name) in [
        (dict().with("norm.weight", &[4]).with("norm.bias", &[4]), "norm.weight"),
        (dict().with("net.1.weight", &[1]), "net.1.weight"),
        (dict().with("conv.weight", &[4, 4, 4]), "conv.weight"),
        (dict().with("embedding.weight", &[4, 4]), "embedding.weight"),
        (dict().with("ema_mean", &[4]), "ema_mean"),
        (dict().with("scale", &[]), "scale"),
        (dict().whole("temperature", &[]), "temperature"),
        (dict().whole("permutation", &[2]), "permutation"),
        (dict().layers("skip", &[2, 1]), "skip"),
        (dict().layers("spare", &[4, 4]), "spare"),
    ] {
        let said = dict.asks(&format!("`{name}`"), "net.0,net.2");
        assert_has(said.split_once("Left out:").unwrap().1, name);
    }
    // With two logits, the second network could also take the first one's output.
    for logits in [1, 2] {
        let pair = mlp("nets.0.0,nets.0.2", &[2, 4, logits]).layers("nets.1.0,nets.1.2", &[2, 4, logits]);
        pair.asks("2 whole networks", "nets.0.0,nets.0.2");
    }
    for (name, cure) in [
        ("1.weight_g", "remove_weight_norm"),
        ("1.weight_u", "remove_spectral_norm"),
        ("1.parametrizations.weight.original0", "remove_parametrizations"),
        ("1.parametrizations.weight.original", "spectral_norm"),
    ] {
        dict().with(name, &[4]).saved().refuses(2, IMPORT, cure);
    }
}

#[test]
fn kernels_are_transposed_singly_and_stacked() {
    for (names, weight, bias) in [
        ("Dense_0,Dense_1,Dense_2", ".kernel", ".bias"),
        ("params/Dense_0,params/Dense_1,params/Dense_2", "/kernel", "/bias"),
        ("dense/dense,dense_1/dense_1,dense_2/dense_2", "/kernel:0", "/bias:0"),
        ("mlp/~/linear,mlp/~/linear_1,mlp/~/linear_2", "/w", "/b"),
    ] {
        for widths in [[2, 2, 2, 2], [2, 4, 3, 1]] {
            let dict = mlp(names, &widths);
            let theirs = dict.changed(|name, tensor| match name.strip_suffix(".weight") {
                Some(layer) => (layer.to_owned() + weight, tensor.t().unwrap().contiguous().unwrap()),
                None => (name.replace(".bias", bias), tensor.clone()),
            });
            dict.matches(&theirs.saved(), "", names);
            let stack = |tensor: &Tensor| Tensor::stack(&[&(tensor * 0.5).unwrap(), tensor], 0).unwrap();
            dict.matches(&theirs.changed(|name, tensor| (name.to_owned(), stack(tensor))).saved(), "", names);
        }
    }
}

//! Every part's settings together, and how text from a file or a flag changes them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use moonbayes_core::error::{Result, input, require};
use moonbayes_core::model::Problem;
use moonbayes_core::model::network::NetworkSettings;
use moonbayes_core::model::noise::LikelihoodSettings;
use moonbayes_core::model::prior::PriorSettings;
use moonbayes_core::sampler::SmcSettings;
use moonbayes_input::{DataSettings, list, text};
use moonbayes_paper::cluster::ClusterSettings;
use moonbayes_paper::dynamics::sgd::SgdSettings;
use moonbayes_paper::dynamics::sgld::SgldSettings;
use moonbayes_paper::dynamics::twins::TwinSettings;
use moonbayes_paper::measure::llc::LlcSettings;
use moonbayes_paper::tempering::TemperingSettings;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

/// The newest format of a run folder that this release reads, and the one that it writes.
pub const FORMAT: i64 = 1;

const PRESETS: [(&str, &str); 5] = [
    ("langevin", include_str!("../models/langevin.toml")),
    ("mandt", include_str!("../models/mandt.toml")),
    ("matched", include_str!("../models/matched.toml")),
    ("paper", include_str!("../models/paper.toml")),
    ("quick", include_str!("../models/quick.toml")),
];

/// Settings that are absent by default.
const OPTIONAL: [&str; 20] = [
    "likelihood.noise",
    "report.points",
    "data.standardize",
    "data.keep",
    "data.categorical",
    "data.na_is_category",
    "data.missing",
    "data.task",
    "data.stretch",
    "data.flip",
    "prior.bias_sigma",
    "data.classes",
    "data.label",
    "data.drop",
    "data.header",
    "data.delimiter",
    "data.test",
    "llc.nbeta",
    "smc.coldest",
    "smc.tolerance",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub data: DataSettings,
    pub network: NetworkSettings,
    pub sgd: SgdSettings,
    pub prior: PriorSettings,
    pub likelihood: LikelihoodSettings,
    pub llc: LlcSettings,
    pub sgld: SgldSettings,
    pub smc: SmcSettings,
    pub twins: TwinSettings,
    pub cluster: ClusterSettings,
    pub tempering: TemperingSettings,
    pub report: ReportSettings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReportSettings {
    /// Whether figures show individual rows. If absent, they do so only for the built-in data.
    pub points: Option<bool>,
}

/// Whether the posterior depends on this setting.
pub fn is_of_the_model(key: &str) -> bool {
    ["data.", "network.", "prior.", "likelihood."].iter().any(|section| key.starts_with(section))
        && !key.starts_with("network.init")
}

/// One setting's new value, as a person wrote it.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub key: String,
    pub value: String,
    /// The file that it came from, for messages.
    file: Option<String>,
    /// Whether a run's settings file has it as what the program chose for that run's table.
    pub is_chosen: bool,
}

impl Change {
    pub fn new(key: &str, value: &str) -> Self {
        Self {
            key: key.trim().to_lowercase().replace('-', "_"),
            value: spelled(value).to_owned(),
            file: None,
            is_chosen: false,
        }
    }

    /// A change that was read from this file.
    pub fn from_file(key: &str, value: &str, file: &Path) -> Self {
        Self { file: Some(file.display().to_string()), ..Self::new(key, value) }
    }

    /// Whether it was typed on the command line, rather than found in a file or a preset.
    pub fn is_typed(&self) -> bool {
        self.file.is_none()
    }

    /// Parses `KEY=VALUE`.
    pub fn parse(assignment: &str) -> Result<Self> {
        let (key, value) = assignment
            .split_once('=')
            .ok_or_else(|| input!("write a setting as KEY=VALUE, such as sgd.lr=0.03, not `{assignment}`"))?;
        let inside = |quote| {
            value.trim().strip_prefix(quote)?.strip_suffix(quote).filter(|inside: &&str| !inside.contains(quote))
        };
        let unquoted = ['"', '\''].into_iter().find_map(inside);
        Ok(Self::typed(key, unquoted.unwrap_or(value)))
    }

    /// From the command line, where a file that has the name of a built-in source is still that file.
    pub fn typed(key: &str, value: &str) -> Self {
        let mut change = Self::new(key, value);
        if change.key == "data.source" && !DataSettings::is_file(&change.value) && Path::new(&change.value).is_file() {
            change.value.insert_str(0, "./");
        }
        change
    }

    /// Loads the changes from a preset's name or a file's path.
    pub fn load(name: &str) -> Result<Vec<Self>> {
        match PRESETS.iter().find(|(preset, _)| *preset == name) {
            Some((_, toml)) => Self::all_in(toml, Path::new(name)),
            None if !Path::new(name).exists() => {
                Err(input!("--config {name} is neither a file nor a preset (paper, quick, langevin, matched, mandt)"))
            }
            None => Self::read(Path::new(name)),
        }
    }

    pub fn read(path: &Path) -> Result<Vec<Self>> {
        Self::all_in(&text::read(path, 32)?, path)
    }

    fn all_in(toml: &str, path: &Path) -> Result<Vec<Self>> {
        let mut table: Table = toml
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .parse()
            .map_err(|error| input!("{}: {error}", path.display()))?;
        if let Some(format) = table.remove("format") {
            require!(
                format.as_integer().is_some_and(|format| (1..=FORMAT).contains(&format)),
                "{} has format {format}, and this release reads up to format {FORMAT}; install a newer moonbayes",
                path.display()
            );
        }
        let change = |(key, value): (String, String)| {
            let chosen = key.strip_prefix("chosen.");
            let mut change =
                Self { is_chosen: chosen.is_some(), ..Self::from_file(chosen.unwrap_or(&key), &value, path) };
            // A table is looked for beside the settings that name it.
            if DataSettings::is_path(&change.key, &change.value) {
                change.value = path.with_file_name(&change.value).to_string_lossy().into_owned();
            }
            change
        };
        Ok(flatten(&table).into_iter().map(change).collect())
    }
}

/// A lone space or tab is a delimiter, which trimming would lose.
fn spelled(value: &str) -> &str {
    match value {
        "\t" => "tab",
        " " => "space",
        _ => value.trim(),
    }
}

/// A value as one would type it after `--set KEY=`.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => list::written(&items.iter().map(plain).collect::<Vec<_>>()),
        Value::Float(number) => format!("{number:?}").trim_end_matches(".0").to_owned(),
        other => other.to_string(),
    }
}

fn flatten(table: &Table) -> Vec<(String, String)> {
    let entry = |(name, value): (&String, &Value)| match value {
        Value::Table(inner) => {
            flatten(inner).into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect()
        }
        Value::Array(widths) if name == "hidden" && widths.is_empty() => vec![(name.clone(), "none".to_owned())],
        _ => vec![(name.clone(), plain(value))],
    };
    table.iter().flat_map(entry).collect()
}

/// Reads `text` as the kind of value that the setting has by default; `None` unsets it.
fn typed(key: &str, default: Option<&Value>, text: &str) -> Result<Option<Value>> {
    let word = text.to_lowercase();
    let number = |text: &str| text.replace('_', "").parse::<f64>().ok();
    let float = |text: &str, expected| {
        number(text).map(Value::Float).ok_or_else(|| input!("expected {expected}, with a point for decimals"))
    };
    let whole = |text: &str| {
        let number = number(text).filter(|number| number.fract() == 0.0 && (0.0..9e15).contains(number));
        number
            .map(|number| Value::Integer(number as i64))
            .ok_or_else(|| input!("expected a whole number from 0 to 9e15, not `{text}`"))
    };
    let items = || text.split([',', ' ', '[', ']']).filter(|item| !item.is_empty());
    Ok(Some(match (key, default) {
        _ if text.is_empty() && OPTIONAL.contains(&key) => return Ok(None),
        (
            "data.classes"
            | "data.label"
            | "data.drop"
            | "data.keep"
            | "data.categorical"
            | "data.na_is_category"
            | "data.delimiter"
            | "data.test",
            _,
        ) => text.into(),
        ("data.task" | "data.missing", _) => word.into(),
        ("network.hidden", _) if word == "none" => Value::Array(Vec::new()),
        ("network.hidden", _) if items().next().is_none() && !text.starts_with('[') => {
            return Err(input!("expected widths, or `none` for no hidden layer"));
        }
        ("data.header" | "data.standardize" | "report.points", _) | (_, Some(Value::Boolean(_))) => {
            word.parse::<bool>().map_err(|_| input!("expected true or false"))?.into()
        }
        ("prior.sigma" | "prior.bias_sigma", _) => {
            match items().map(|item| float(item, "a number, or one for each layer")).collect::<Result<Vec<_>>>()? {
                one if one.len() == 1 => one[0].clone(),
                several => Value::Array(several),
            }
        }
        ("data.source", _) if DataSettings::is_file(text) => text.into(),
        ("tempering.xi", _) if word != "fit" => float(text, "\"fit\" or a number")?,
        ("tempering.beta", _) if word != "fit" && word != "matched" => float(text, "\"matched\", \"fit\" or a number")?,
        ("tempering.diffusion", _) if !["auto", "xi", "measured", "matched"].contains(&&*word) => {
            float(text, "\"auto\", \"xi\", \"measured\", \"matched\" or a number")?
        }
        ("cluster.kl_width", _) if word == "none" => word.into(),
        ("cluster.kl_width", _) => float(text, "\"none\" or a number")?,
        ("likelihood.noise", _) if word == "learn" => word.into(),
        ("likelihood.noise", _) => float(text, "\"learn\" or a number")?,
        ("smc.tolerance", _) if number(text) == Some(0.0) => return Err(input!("expected a number above 0")),
        ("smc.draws", _) if word != "auto" => whole(text)?,
        (_, None | Some(Value::Float(_))) => float(text, "a number")?,
        (_, Some(Value::Integer(_))) => whole(text)?,
        (_, Some(Value::Array(_))) => Value::Array(items().map(whole).collect::<Result<_>>()?),
        _ => word.into(),
    }))
}

impl Settings {
    fn table(&self) -> Table {
        Table::try_from(self).expect("settings are plain values")
    }

    /// Every setting in force, by its dotted name.
    pub fn flat(&self) -> BTreeMap<String, String> {
        flatten(&self.table()).into_iter().collect()
    }

    /// `KEY=VALUE` for each setting that is not at its default.
    pub fn changes_from_default(&self) -> Vec<String> {
        self.changes_from(&Self::default())
    }

    /// The changes, as `KEY=VALUE`, that turn `other` into these.
    pub fn changes_from(&self, other: &Self) -> Vec<String> {
        let own = self.flat();
        let other = other.flat();
        let unset = other.keys().filter(|key| !own.contains_key(*key)).map(|key| format!("{key}="));
        let set = own.iter().filter(|(key, value)| other.get(*key) != Some(value));
        set.map(|(key, value)| format!("{key}={value}")).chain(unset).collect()
    }

    pub fn to_toml(&self) -> String {
        format!("format = {FORMAT}\n\n{}", self.table())
    }

    /// Like [`Self::to_toml`], for a run of this `problem`. What the program chose for it stands apart from what was
    /// stated.
    pub fn to_toml_with_choices(&self, problem: &Problem) -> String {
        let [stated, mut chosen] = [self.data.clone(), self.data.with_choices(&problem.data)]
            .map(|data| Table::try_from(data).expect("settings are plain values"));
        chosen.retain(|key, _| !stated.contains_key(key));
        let mut toml = self.to_toml();
        if !chosen.is_empty() {
            toml += &format!("\n[chosen.data]\n{chosen}");
        }
        if problem.learns_noise() && self.likelihood.noise.is_none() {
            toml += "\n[chosen.likelihood]\nnoise = \"learn\"\n";
        }
        toml
    }

    /// A copy with each table's path reduced to its file name, for output that may be shared.
    pub fn without_folders(&self) -> Self {
        Self { data: self.data.without_folders(), ..self.clone() }
    }

    pub fn shows_points(&self) -> bool {
        self.report.points.unwrap_or(self.data.files().next().is_none())
    }

    pub fn apply(&mut self, changes: &[Change]) -> Result<()> {
        // What was chosen for one table and label says nothing about another.
        let is_other_problem =
            changes.iter().any(|change| change.is_typed() && ["data.source", "data.label"].contains(&&*change.key));
        let mut table = self.table();
        changes.iter().filter(|change| !(change.is_chosen && is_other_problem)).try_for_each(|change| {
            self.set(&mut table, &change.key, &change.value).map_err(|error| {
                input!("{}{error}", change.file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default())
            })
        })
    }

    /// Changes one setting, both here and in the `table` that has these settings.
    fn set(&mut self, table: &mut Table, key: &str, text: &str) -> Result<()> {
        static DEFAULTS: LazyLock<Table> = LazyLock::new(|| Settings::default().table());
        static KNOWN: LazyLock<Vec<String>> =
            LazyLock::new(|| Settings::default().flat().into_keys().chain(OPTIONAL.map(str::to_owned)).collect());
        let known = &*KNOWN;
        let parts = if known.iter().any(|known| known == key) { key.split_once('.') } else { None };
        let Some((section, name)) = parts else {
            let last = |key: &str| key.rsplit('.').next().unwrap_or(key).to_owned();
            let distance = |known: &&String| {
                strsim::damerau_levenshtein(known, key) + strsim::damerau_levenshtein(&last(known), &last(key))
            };
            return Err(input!(
                "there is no setting `{key}`; the nearest is `{}`",
                known.iter().min_by_key(distance).unwrap_or(&known[0])
            ));
        };
        let wrong = |cause: &str| input!("{key} = {text}: {}", cause.trim().replace("variant", "choice"));
        let value = typed(key, DEFAULTS[section].get(name), text).map_err(|error| wrong(&error.to_string()))?;
        let section = table[section].as_table_mut().expect("every setting is in a section");
        if section.get(name) == value.as_ref() {
            return Ok(());
        }
        match value {
            Some(value) => section.insert(name.to_owned(), value),
            None => section.remove(name),
        };
        *self = table.clone().try_into().map_err(|error: toml::de::Error| wrong(error.message()))?;
        Ok(())
    }

    pub fn validate(&self) -> Result<()> {
        self.data.validate()?;
        self.network.validate()?;
        self.sgd.validate()?;
        self.prior.by_layer(self.network.hidden.len() + 1)?;
        self.llc.validate()?;
        self.sgld.validate()?;
        self.smc.validate()?;
        self.twins.validate()?;
        self.cluster.validate()?;
        self.tempering.validate()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_toml(toml: &str) -> Result<Settings> {
        let mut settings = Settings::default();
        settings.apply(&Change::all_in(toml, Path::new("test.toml"))?)?;
        Ok(settings)
    }

    #[test]
    fn the_paper_preset_states_every_default_but_the_effort_that_is_chosen() {
        let preset: BTreeMap<_, _> =
            Change::load("paper").unwrap().into_iter().map(|change| (change.key, change.value)).collect();
        let mut defaults = Settings::default().flat();
        defaults.retain(|key, _| !["smc.particles", "smc.effort", "smc.draws"].contains(&&**key));
        assert_eq!(preset, defaults);
    }

    #[test]
    fn settings_as_people_type_them_equal_clean_ones_and_round_trip() {
        let clean = "network.hidden = [4, 16]\ntempering.xi = 0.5\nllc.nbeta = 10.0\ndata.source = \"iris\"\n\
                     [sgd]\nseeds = \"0..20\"\nlr = 1e-7\nepochs = 1000\noptimizer = \"adam\"\nweight_decay = 1.0";
        let typed = "Network.Hidden = \"4, 16\"\r\ntempering.xi = \".5\"\r\nllc.nbeta = 10\r\ndata.source = \"Iris\"\r\n\
                     [SGD]\r\nseeds = 20\r\nlr = \"1E-7\"\r\nepochs = 1e3\r\noptimizer = \"Adam\"\r\nweight-decay = 1";
        let settings = from_toml(clean).unwrap();
        assert_eq!((settings.sgd.lr, settings.changes_from_default().len()), (1e-7, 9));
        assert_eq!(from_toml(typed).unwrap(), settings);
        assert_eq!(from_toml(&settings.to_toml()).unwrap(), settings);
    }

    #[test]
    fn a_wrong_setting_is_named_with_its_file() {
        for (toml, cause) in [
            ("sgd.epocs = 3", "test.toml: there is no setting `sgd.epocs`; the nearest is `sgd.epochs`"),
            ("lr = 3", "the nearest is `sgd.lr`"),
            ("sgd.lr = \"0,01\"", "sgd.lr = 0,01: expected a number, with a point"),
            ("sgd.batch = -8", "sgd.batch = -8: expected a whole number"),
            ("cluster.space = \"unit\"", "expected one of `units`"),
            ("[sgd]\nlr = 0,01", "line 2"),
            ("format = 2", "install a newer moonbayes"),
        ] {
            let message = from_toml(toml).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}

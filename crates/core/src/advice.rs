//! What a user is advised to run, or to add to their command. It is data, so that each interface can write it its own way.

use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};

/// Names and values, in order.
type Pairs = Vec<(String, String)>;

/// A suggested command or flags. `Display` formats it for a POSIX shell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Advice {
    /// The subcommand, such as `study`. If there is none, the other fields are to be added to the user's own command.
    command: Option<String>,
    /// The command's folder, and then any others that it reads.
    paths: Vec<String>,
    /// Flags other than settings, without their dashes. A switch has an empty value.
    options: Pairs,
    settings: Pairs,
}

impl Advice {
    pub fn run(command: &str, folder: &str) -> Self {
        Self { command: Some(command.to_owned()), paths: vec![folder.to_owned()], ..Self::default() }
    }

    pub fn set(key: &str, value: &str) -> Self {
        Self::default().with_setting(key, value)
    }

    pub fn option(name: &str, value: &str) -> Self {
        Self::default().with_option(name, value)
    }

    pub fn with_path(mut self, path: &str) -> Self {
        self.paths.push(path.to_owned());
        self
    }

    pub fn with_option(mut self, name: &str, value: &str) -> Self {
        self.options.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn with_setting(mut self, key: &str, value: &str) -> Self {
        self.settings.push((key.to_owned(), value.to_owned()));
        self
    }

    pub fn settings(&self) -> &[(String, String)] {
        &self.settings
    }

    fn words(&self) -> Vec<String> {
        let mut words = Vec::new();
        if let Some(command) = &self.command {
            words.extend(["moonbayes".to_owned(), command.clone()]);
        }
        words.extend(self.paths.iter().cloned());
        for (name, value) in &self.options {
            words.push(format!("--{name}"));
            if !value.is_empty() {
                words.push(value.clone());
            }
        }
        for (key, value) in &self.settings {
            words.extend(match own_flag(key) {
                Some(flag) => [flag.to_owned(), value.clone()],
                None => ["--set".to_owned(), format!("{key}={value}")],
            });
        }
        words
    }
}

fn own_flag(setting: &str) -> Option<&'static str> {
    match setting {
        "sgd.seeds" => Some("--seeds"),
        "sgd.epochs" => Some("--epochs"),
        "sgd.lr" => Some("--lr"),
        "tempering.xi" => Some("--xi"),
        "cluster.k" => Some("-k"),
        _ => None,
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.words().iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "))
    }
}

/// Serializes the fields, and adds `text`: the advice as it appears in a message.
impl Serialize for Advice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct AsMap<'a>(&'a Pairs);
        impl Serialize for AsMap<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
            }
        }
        let mut map = serializer.serialize_map(Some(5))?;
        map.serialize_entry("command", &self.command)?;
        map.serialize_entry("paths", &self.paths)?;
        map.serialize_entry("options", &AsMap(&self.options))?;
        map.serialize_entry("settings", &AsMap(&self.settings))?;
        map.serialize_entry("text", &self.to_string())?;
        map.end()
    }
}

/// A word that a POSIX shell reads back as this text.
pub fn shell_word(word: &str) -> String {
    let plain =
        !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_=.,/+".contains(letter));
    match word.char_indices().find(|(_, letter)| letter.is_control() && *letter != '\n') {
        // Printed text never contains control characters, so the shell has to produce them with `printf`.
        Some((at, letter)) => {
            let octal: String = letter.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect();
            format!("{}\"$(printf '{octal}')\"{}", shell_word(&word[..at]), shell_word(&word[at + letter.len_utf8()..]))
        }
        None if plain => word.to_owned(),
        None => shlex::try_quote(word).unwrap_or_default().into_owned(),
    }
}

//! A scratch folder to run the command in, and readers for what it writes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use serde_json::Value;

/// A study small enough to run many times, given as `--config small.toml`.
const SMALL: &str = "
data.n = 65
network.hidden = [4, 4]
sgd = { seeds = 40, lr = 0.05, epochs = 100 }
llc = { sampler = \"corrected\", chains = 2, steps = 96, burn_in = 32 }
sgld = { chains = 4, draws = 20 }
cluster.kl_width = 100
smc = { replicates = 2, draws = 1, tolerance = 100, budget = 0.2 }
";

/// For a test of the two answers alone.
pub const NO_EXTRAS: &str = "--set llc.seeds=0 --set twins.seeds=0 --set smc.tolerance=100";

pub struct Lab {
    folder: tempfile::TempDir,
    /// What its commands leave out, as `moonbayes_core::draft` reads it.
    draft: &'static str,
}

pub struct Said {
    pub out: String,
    pub err: String,
}

impl Lab {
    /// Its studies have no figures, rough intervals of the cluster masses, and no cross-checks.
    pub fn new() -> Self {
        Self::leaving_out("no-figures rough-intervals no-cross-checks")
    }

    pub fn with_figures() -> Self {
        Self::leaving_out("thumbnails rough-intervals no-cross-checks")
    }

    /// Its studies have every number as a user gets it.
    pub fn with_full_numbers() -> Self {
        Self::leaving_out("no-figures")
    }

    pub fn with_everything() -> Self {
        Self::leaving_out("thumbnails")
    }

    fn leaving_out(draft: &'static str) -> Self {
        let lab = Self { folder: tempfile::tempdir().unwrap(), draft };
        lab.write("small.toml", SMALL);
        for file in ["moons.csv", "tiny.csv", "networks.safetensors"] {
            fs::copy(in_tests("reference").join(file), lab.path(file)).unwrap();
        }
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_moonbayes"));
        self.prepare(&mut command).args(shlex::split(line).unwrap()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Makes a command run here. It gets one thread unless it asks for more, since the tests run side by side.
    pub fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(&self.folder).env("MOONBAYES_DRAFT", self.draft).env("RAYON_NUM_THREADS", "1")
    }

    /// Gives this folder what `study --config small.toml` leaves. The study is made only once for all the tests.
    pub fn small_study(&self, folder: &str) {
        static MADE: Mutex<BTreeMap<&str, BTreeMap<String, Vec<u8>>>> = Mutex::new(BTreeMap::new());
        assert_eq!(self.read("small.toml"), SMALL);
        let mut made = MADE.lock().unwrap();
        let files = made.entry(self.draft).or_insert_with(|| {
            let lab = Self::leaving_out(self.draft);
            lab.run("study run --config small.toml");
            lab.files("run")
        });
        for (name, bytes) in files {
            self.write(&format!("{folder}/{name}"), bytes);
        }
    }

    #[track_caller]
    pub fn exits(&self, code: i32, line: &str) -> Said {
        finish(&mut self.command(line), code)
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Said {
        self.exits(0, line)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).out).unwrap()
    }

    pub fn summary(&self, folder: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{folder}/summary.json"))).unwrap()
    }

    /// The command must exit with `code`, name `cause` and leave every file as it was. Returns what it said.
    #[track_caller]
    pub fn refuses(&self, code: i32, line: &str, cause: &str) -> String {
        let before = self.files("");
        let said = self.exits(code, line).err;
        assert_has(&said, cause);
        assert!(self.files("") == before, "`{line}` changed a file");
        said
    }

    /// Starts all the commands before waiting for any.
    pub fn together(&self, lines: impl IntoIterator<Item = String>) {
        let children: Vec<_> = lines.into_iter().map(|line| self.command(&line).spawn().unwrap()).collect();
        for output in children.into_iter().map(|child| child.wait_with_output().unwrap()) {
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every file under a folder, by its path from there.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        files_under(&self.path(folder))
    }

    pub fn column(&self, file: &str, name: &str) -> Vec<String> {
        column(&self.path(file), name)
    }

    pub fn numbers(&self, file: &str, name: &str) -> Vec<f64> {
        self.column(file, name).iter().map(|cell| cell.parse().unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_same_results(&self, one: &str, other: &str) {
        for file in ["solutions.csv", "summary.json"] {
            assert!(
                self.read(&format!("{one}/{file}")) == self.read(&format!("{other}/{file}")),
                "{file} of {one} and {other}"
            );
        }
    }

    /// The bytes of a run's exported solutions.
    pub fn weights(&self, run: &str) -> Vec<u8> {
        self.run(&format!("export {run} weights.safetensors"));
        fs::read(self.path("weights.safetensors")).unwrap()
    }

    /// Each stage's state, from train to compare.
    pub fn states(&self, run_and_flags: &str) -> String {
        let status = self.json(&format!("status {run_and_flags}"));
        let states = status["stages"].as_array().unwrap().iter().map(|stage| stage["state"].as_str().unwrap());
        states.collect::<Vec<_>>().join(" ")
    }
}

impl Said {
    /// The heavy stages that the command computed.
    pub fn computed(&self) -> Vec<&str> {
        let timed = self.err.lines().filter_map(|line| Some(line.trim().strip_suffix(" s")?.rsplit_once(' ')?.0));
        timed.filter(|stage| ["train", "llc", "sgld", "smc"].contains(stage)).collect()
    }
}

#[track_caller]
pub fn finish(command: &mut Command, code: i32) -> Said {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(code), "{command:?}\n{err}");
    Said { out, err }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!((value.number() - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}

/// A withheld result is null, and as an `Option` that would pass for less than any number.
pub trait Number {
    fn number(&self) -> f64;
}

impl Number for Value {
    #[track_caller]
    fn number(&self) -> f64 {
        self.as_f64().unwrap_or_else(|| panic!("{self} is not a number"))
    }
}

pub fn warns(summary: &Value, code: &str) -> bool {
    summary["warnings"].as_array().unwrap().iter().any(|warning| warning["code"] == code)
}

/// `codes` are separated by spaces.
#[track_caller]
pub fn assert_gives(summary: &Value, codes: &str) {
    for code in codes.split_whitespace() {
        assert!(warns(summary, code), "no {code} in {}", summary["warnings"]);
    }
}

pub fn in_tests(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

pub fn files_under(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(files_under(&entry.path()).into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

pub fn column(file: &Path, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_path(file).unwrap();
    let index = reader.headers().unwrap().iter().position(|header| header == name).expect(name);
    reader.records().map(|row| row.unwrap()[index].to_owned()).collect()
}

/// The command, less `moonbayes`, that ends the line of `said` which contains `about`.
#[track_caller]
pub fn advice(said: &str, about: &str) -> String {
    let line = said.lines().find(|line| line.contains(about)).unwrap_or_else(|| panic!("no `{about}` in:\n{said}"));
    line.rsplit_once("`moonbayes ").expect(line).1.split('`').next().unwrap().to_owned()
}

/// The flags that follow these words in a refusal, up to the end of their clause.
#[track_caller]
pub fn flags_in(said: &str, after: &str) -> String {
    let rest = said.split_once(after).unwrap_or_else(|| panic!("no `{after}` in:\n{said}")).1.trim_end();
    [". ", ", ", " or "].iter().fold(rest, |rest, end| rest.split(end).next().unwrap()).trim_end_matches('.').to_owned()
}

/// A method's row of the scoreboard.
pub fn row<'a>(summary: &'a Value, name: &str) -> &'a Value {
    summary["scoreboard"].as_array().unwrap().iter().find(|row| row["name"] == name).expect(name)
}

/// A table with this header and this number of rows.
pub fn table(header: &str, rows: u32, row: impl Fn(u32) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |table, i| table + &row(i) + "\n")
}

/// Numbers of three decimals that look random, with a mean of 0 and a variance of 1.
pub fn wobble(i: u32) -> f64 {
    (1414.0 * f64::from(i * i + 1).sin()).round() / 1000.0
}

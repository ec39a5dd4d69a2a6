use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::{Lab, advice, assert_has, finish};

/// The command under a shell that first runs `setup`.
fn after(lab: &Lab, setup: &str, line: &str) -> Command {
    let mut shell = Command::new("sh");
    lab.prepare(&mut shell);
    shell
        .args(["-c", &format!("{setup}; exec \"$0\" {line}"), env!("CARGO_BIN_EXE_moonbayes")])
        .current_dir(lab.path(""));
    shell
}

#[test]
fn kills_all_through_every_stage_change_no_result() {
    let lab = Lab::new();
    let flags = "--config small.toml --seeds 200 --epochs 1000 --set llc.steps=1500 --set sgld.chains=64 --set sgld.thin=400 \
                 --set smc.replicates=12 --set smc.particles=32";
    let stages = [
        ("train", "sgd"),
        ("llc", "llc"),
        ("sample --sampler sgld", "sgld"),
        ("sample --sampler smc", "smc"),
        ("twins", "twins"),
        ("compare", "cache"),
    ];
    for (command, folder) in stages {
        let began = Instant::now();
        lab.run(&format!("{command} calm {flags}"));
        let (length, line) = (began.elapsed(), format!("{command} killed {flags}"));
        // The first kill comes when some of the work is stored, and must find the rest undone.
        let stored = |run: &str| {
            let (dirs, list) = (vec![lab.path(&format!("{run}/store/{folder}"))], |dir: &PathBuf| {
                std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
            });
            let dirs: Vec<_> = dirs.iter().flat_map(list).chain(dirs.clone()).collect();
            dirs.iter()
                .flat_map(list)
                .filter(|file| file.extension().is_some_and(|kind| kind == "safetensors" || kind == "postcard"))
                .count()
        };
        let mut child = lab.command(&format!("{line} --threads 1")).spawn().unwrap();
        while stored("killed") == 0 && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(9), "{command}");
        assert!((1..stored("calm")).contains(&stored("killed")), "{command}");
        // Each try may live longer than the last, so the kills spread over the stage however fast the machine is.
        let killed = |&attempt: &u32| {
            let mut child = lab.command(&line).spawn().unwrap();
            std::thread::sleep(length.mul_f64(0.01 * 1.8f64.powf(attempt.into())));
            child.kill().unwrap();
            let output = child.wait_with_output().unwrap();
            assert!(matches!(output.status.code(), None | Some(0)), "{}", String::from_utf8_lossy(&output.stderr));
            !output.status.success()
        };
        (0..).take_while(killed).for_each(drop);
        lab.assert_same_results("calm", "killed");
    }
}

#[test]
#[ignore = "slow"]
fn a_piped_stage_tells_the_time_left_and_ctrl_c_kills_by_the_signal() {
    let lab = Lab::new();
    let mut child = lab.command("train --seeds 20000 --epochs 20000 --threads 1").spawn().unwrap();
    let (mut log, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    while !said.contains(" left") {
        assert!(log.read_line(&mut said).unwrap() > 0, "{said}");
    }
    finish(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]), 0);
    log.read_to_string(&mut said).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    assert_has(&said, "run the same command again to resume");
}

/// A limit on file size fails a write part-way as a full disk does, and needs no privilege.
#[test]
fn a_failed_write_is_reported_and_damages_nothing() {
    let lab = Lab::new();
    lab.run("study calm --config small.toml --seeds 80");
    lab.small_study("run");
    let before = lab.files("run/store/sgd");
    assert_has(&finish(&mut after(&lab, "trap '' XFSZ; ulimit -f 8", "study run --seeds 80"), 1).err, "run/store/sgd/");
    assert!(lab.files("run/store/sgd") == before);
    lab.run("study run");
    lab.assert_same_results("calm", "run");
}

#[test]
fn a_truncated_or_altered_chunk_is_named_and_can_be_made_again() {
    let lab = Lab::new();
    lab.small_study("run");
    let whole = lab.files("run");
    for stage in ["sgd", "llc", "sgld", "smc"] {
        let in_use = |name: &&String| name.starts_with(&format!("store/{stage}/")) && name.contains("/0-");
        let chunks: Vec<_> = whole.keys().filter(in_use).map(|name| (format!("run/{name}"), &whole[name])).collect();
        for damage in [|bytes: &mut Vec<u8>| bytes.truncate(100), |bytes: &mut Vec<u8>| *bytes.last_mut().unwrap() ^= 1]
        {
            for (name, bytes) in &chunks {
                let mut bytes = bytes.to_vec();
                damage(&mut bytes);
                lab.write(name, bytes);
            }
            lab.refuses(1, "study run", "is damaged");
        }
        chunks.iter().for_each(|(name, _)| std::fs::remove_file(lab.path(name)).unwrap());
        lab.run("study run");
        assert!(lab.files("run") == whole, "{stage}");
    }
}

#[test]
fn commands_at_once_in_one_folder_never_corrupt_it() {
    let lab = Lab::new();
    lab.run("study calm --config small.toml --seeds 90");
    lab.together(["0..50", "30..70", "70..90"].map(|seeds| format!("train run --config small.toml --seeds {seeds}")));
    lab.together(["study run"; 3].map(str::to_owned));
    lab.assert_same_results("calm", "run");
}

#[test]
fn files_respect_the_umask() {
    let lab = Lab::new();
    finish(&mut after(&lab, "umask 002", "train run --config small.toml"), 0);
    for name in lab.files("run").keys() {
        assert_eq!(lab.path("run").join(name).metadata().unwrap().permissions().mode() & 0o777, 0o664, "{name}");
    }
}

#[test]
fn ctrl_c_says_that_the_report_has_gone_and_leaves_no_stale_table() {
    let lab = Lab::new();
    lab.run("sweep all --config small.toml --grid sgd.lr=0.05");
    let cell = "all/cells/sgd.lr=0.05";
    let child = lab.command(&format!("study {cell} --epochs 4000 --threads 1 --quiet")).spawn().unwrap();
    // The settings are saved last, once all that they put out of date has gone.
    while !lab.read(&format!("{cell}/config.toml")).contains("epochs = 4000") {
        std::thread::sleep(Duration::from_millis(1));
    }
    Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    assert!(!lab.path("all/sweep.csv").exists());
    assert_has(&lab.read("all/report.html"), "out of date");
    let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("Interrupted") && !lab.path(cell).join("report.html").exists(), "{said}");
    lab.run(&advice(&said, "are removed"));
    assert!(lab.path(cell).join("report.html").exists());
    assert_eq!(lab.column("all/sweep.csv", "own_settings"), ["sgd.epochs=4000"]);
}

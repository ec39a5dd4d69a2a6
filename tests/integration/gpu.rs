//! `--engine gpu`. With the feature, these need a device, and Mesa's software Vulkan will do.

use crate::support::{Lab, advice, assert_has, files_under, in_tests, row};

const SMALL: &str = "--sampler smc --set data.n=24 --hidden 2 --set smc.tolerance=100";

#[cfg(not(feature = "gpu"))]
#[test]
fn a_build_without_the_gpu_engine_says_how_to_get_one() {
    let lab = Lab::new();
    lab.refuses(2, &format!("sample run {SMALL} --engine gpu"), "--features gpu");
    assert!(!lab.path("run").exists());
}

#[test]
fn a_folder_from_a_gpu_opens_reports_and_judges_without_one() {
    let lab = Lab::new();
    for (name, bytes) in files_under(&in_tests("reference/from_a_gpu")) {
        lab.write(&format!("run/{name}"), bytes);
    }
    let made = lab.summary("run");
    lab.run("report run");
    assert_eq!(lab.summary("run")["smc"]["log_evidence"], made["smc"]["log_evidence"]);
    assert_has(&lab.read("run/report.html"), "--engine=gpu");
    lab.run(&format!("sample cpu {SMALL}"));
    lab.run("export cpu cpu.safetensors --what smc");
    lab.run("export cpu hot.safetensors --what smc --nbeta 3");
    let judged = lab.json("judge run cpu=cpu.safetensors hot=hot.safetensors");
    assert!(row(&judged, "cpu")["answer"] != "no" && row(&judged, "hot")["answer"] == "no");

    let said = lab.run("sample run --sampler smc --set smc.tolerance=0.001");
    assert_has(&said.err, "only --engine gpu adds to it");
    assert_has(&advice(&said.err, "[smc_uncertain]"), "--engine gpu");
    assert_eq!(lab.summary("run")["smc"]["work"], made["smc"]["work"]);
}

#[cfg(feature = "gpu")]
mod with_a_device {
    use super::*;
    use crate::support::{Number, assert_near, finish};

    #[test]
    fn the_gpus_draws_are_the_cpus_and_repeat_to_the_bit_after_a_stop() {
        let lab = Lab::new();
        let said = lab.run(&format!("sample gpu {SMALL} --engine gpu"));
        assert_has(&said.err, "GPU: ");
        assert_eq!(said.err.contains("llvmpipe"), said.err.contains("slower than the CPU engine"));
        lab.run(&format!("sample cpu {SMALL}"));
        lab.run("export gpu gpu.safetensors --what smc");
        assert_eq!(row(&lab.json("judge cpu gpu=gpu.safetensors"), "gpu")["answer"], "yes");

        let work = lab.summary("gpu")["smc"]["work"].number();
        let again = format!("sample again {SMALL} --engine gpu --threads 3");
        lab.exits(2, &format!("{again} --set smc.budget={}", 0.7 * work));
        lab.run(&format!("{again} --set smc.budget=60"));
        lab.run("export again again.safetensors --what smc");
        let files = lab.files(".");
        assert!(files["gpu.safetensors"] == files["again.safetensors"]);
    }

    #[test]
    fn the_llcs_hmc_on_the_gpu_agrees_with_the_cpus_and_the_rest_stays_on_the_cpu() {
        let lab = Lab::new();
        let [cpu, gpu] = ["simd", "gpu"].map(|engine| {
            lab.run(&format!("train {engine} --config small.toml --seeds 4 --engine {engine}"));
            let hmc = "--set llc.sampler=hmc --set llc.chains=16 --set llc.steps=768 --set llc.burn_in=384";
            lab.json(&format!("llc {engine} {hmc} --engine {engine}"));
            ["llc", "llc_se"].map(|column| lab.numbers(&format!("{engine}/solutions.csv"), column))
        });
        assert!(lab.weights("simd") == lab.weights("gpu") && cpu != gpu);
        for seed in 0..4 {
            assert!(gpu[1][seed] < 2.0 * cpu[1][seed]);
            assert_near(&gpu[0][seed].into(), cpu[0][seed], 4.0 * cpu[1][seed].hypot(gpu[1][seed]));
        }
        lab.run("train gpu --seeds 5");
        lab.refuses(2, "llc gpu", "come from engine gpu/");
    }

    #[test]
    fn what_a_gpu_cannot_do_is_refused_before_any_work() {
        let lab = Lab::new();
        lab.refuses(2, "study run --engine gpu --hidden 64,64", "KiB of workgroup memory");
        lab.refuses(2, "study run --engine gpu --slurm 2", "srun --gpus=1");
        if cfg!(target_os = "linux") {
            let mut command = lab.command("study run --engine gpu");
            let said = finish(command.env("VK_DRIVER_FILES", "none.json").env("VK_ICD_FILENAMES", "none.json"), 2);
            assert_has(&said.err, "no GPU was found");
        }
        assert!(!lab.path("run").exists());
    }

    #[test]
    fn the_library_samples_on_the_gpu() {
        use moonbayes::{Gpu, Problem, SmcSettings};

        let features = moonbayes::ndarray::Array2::from_shape_fn((20, 1), |(row, _)| row as f64 / 5.0 - 2.0);
        let labels: Vec<usize> = features.iter().map(|x| usize::from(x.abs() < 1.0)).collect();
        let problem = Problem::classification(features.view(), &labels).hidden(&[2]).build().unwrap();
        let gpu = Gpu::open().unwrap();
        let on_gpu = problem.sample_on(&gpu, &SmcSettings::for_gpu(&gpu)).unwrap().log_evidence();
        let on_cpu = problem.sample(&SmcSettings::default()).unwrap().log_evidence();
        assert!(on_gpu != on_cpu && on_gpu.low() < on_cpu.high() && on_cpu.low() < on_gpu.high());
    }
}

use crate::support::Lab;

#[test]
fn a_wrong_call_is_named_and_writes_nothing() {
    let lab = Lab::new();
    lab.write("ragged.csv", "a,b,y\n1,2,0\n3,1\n4,5,1\n");
    lab.write("one.csv", "a,b,y\n1,2,1\n3,4,1\n");
    for (line, cause) in [
        ("study --set sgd.epoch=3", "the nearest is `sgd.epochs`"),
        ("study --lr -0.1", "sgd.lr must be a positive number"),
        ("study --lr nan", "sgd.lr must be a positive number"),
        ("study --seeds 0", "seeds"),
        ("study --seeds 9..3", "seeds"),
        ("study --seeds 2 -k 3", "cluster.k = 3 is more than the 2 distinct solutions"),
        ("study --data missing.csv", "missing.csv"),
        ("study --data ragged.csv", "line 3 has 2 cells"),
        ("study --data one.csv", "one class only"),
        ("study --config nothing", "neither a file nor a preset"),
        ("study --xi 0", "tempering.xi"),
        ("study --beta 2", "tempering.beta"),
        ("study moons.csv", "is a file, not a folder"),
        ("train --shard 2/2", "I from 0 to N − 1"),
        ("compare nowhere", "holds no run"),
        ("sample --sampler sgld", "`train` has not finished"),
    ] {
        lab.refuses(2, line, cause);
    }
}

#[test]
fn input_past_a_limit_is_refused_before_it_is_allocated() {
    let lab = Lab::new();
    lab.write("wide.csv", format!("{}0\n{}1\n", "0.5,".repeat(1001), "1.5,".repeat(1001)));
    let values = (1..=40).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    for (line, cause) in [
        ("train --seeds 99999999999", "1000000"),
        ("train --hidden 1000000,1000000", "4096"),
        ("train --hidden 4000,4000", "2000000"),
        ("train --set data.n=99999999999", "1000000"),
        ("train --seeds 1000000 --hidden 500,500", "the limit is 8 GB"),
        ("sample --set sgld.draws=100000000", "the limit is 8 GB"),
        ("train --data wide.csv", "1000"),
        (
            &format!("sweep all --grid sgd.batch={values} --grid data.seed={values}"),
            "runs in a sweep must be from 1 to 1000",
        ),
    ] {
        lab.refuses(2, line, cause);
    }
}

#[test]
fn a_run_refuses_a_change_to_what_it_was_trained_with() {
    let lab = Lab::new();
    lab.run("train run --config small.toml --seeds 5");
    for (flags, cause) in [
        ("--lr 0.1", "sgd.lr = 0.05, not 0.1"),
        ("--hidden 4,5", "network.hidden = 4,4, not 4,5"),
        ("--set data.seed=1", "data.seed = 0, not 1"),
        ("--data iris", "data."),
        ("-k 6", "more than the 5 distinct solutions"),
    ] {
        lab.refuses(2, &format!("study run {flags}"), cause);
        lab.refuses(2, &format!("compare run {flags}"), cause);
    }
}

#[test]
fn someone_elses_folder_is_left_alone_but_our_leftovers_do_not_count() {
    let lab = Lab::new();
    lab.write("theirs/summary.json", "precious");
    lab.write("project/config.toml", "[sgd]\nlr = 0.1\n");
    lab.write("project/notes.txt", "precious");
    for command in ["study", "wells", "sweep --grid sgd.lr=0.1"] {
        lab.refuses(2, &format!("{command} theirs"), "holds other files, such as summary.json");
        lab.refuses(2, &format!("{command} project"), "holds other files");
    }
    lab.write("ours/.moonbayes-tmp-x1", "half");
    lab.run("train ours --config small.toml");
}

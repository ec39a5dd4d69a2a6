//! Tables as people save them, to train on and to predict at.

use crate::support::Lab;

#[test]
fn predictions_follow_the_columns_names_and_the_given_classes() {
    let lab = Lab::new();
    let row = |i: i32| format!("{}:{}:{}\n", ["benign", "Malignant"][usize::from(i > 0)], f64::from(i) - 0.5, i % 2);
    lab.write("own.csv", "T:T:t\n".to_owned() + &(-5..7).map(row).collect::<String>());
    let settings = "--set data.delimiter=: --set data.label=1 --set data.classes=Malignant,benign";
    lab.run(&format!("study run --config small.toml --data own.csv {settings}"));
    for table in ["own.csv", "run/data.csv"] {
        lab.run(&format!("predict run {table} out.csv"));
        assert_eq!(lab.column("out.csv", "sgd_class"), [["benign"; 6], ["Malignant"; 6]].concat());
    }
    lab.write("points.csv", "t,T,notes\ns,K,\n1,-4,\n0,5,\n");
    lab.run("predict run points.csv out.csv");
    assert_eq!(lab.column("out.csv", "sgd_class"), ["benign", "Malignant"]);
    lab.write("points.csv", "t,other\n5,0\n");
    lab.refuses(2, "predict run points.csv out.csv", "--by-position");
    lab.run("predict run points.csv out.csv --by-position");
    assert_eq!(lab.column("out.csv", "sgd_class"), ["Malignant"]);
}

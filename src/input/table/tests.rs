use super::*;

fn with(text: &str, changes: &str) -> Result<RawData> {
    let mut settings = crate::settings::Settings::default();
    settings.apply(
        &changes.split_whitespace().map(|change| crate::settings::Change::parse(change).unwrap()).collect::<Vec<_>>(),
    )?;
    super::parse(text, &settings.data).and_then(|table| classes::require_two(&table.classes).map(|()| table))
}

#[test]
fn tables_as_people_save_them_read_like_a_clean_one() {
    let expected = ndarray::array![[0.5, -1.25], [2.0, 3.5], [-0.75, 1.0]];
    for text in [
        "a,b,y\n0.5,-1.25,0\n2,3.5,1\n-0.75,1,1\n",
        "a;b;y\r\n0,5;-1,25;0\r\n2;3,5;1\r\n-0,75;1;1\r\n",
        "a\tb\ty\r0,5\t−1,25\t-1\r2\t3,5\t+1\r-0,75\t1\t1.0",
        "  a   b  y\n 0.5 -1.25  No\n 2    3.5   YES\n-0.75 1  yes\n",
        "0,5 -1,25 0\n2 3,5 1\n-0,75 1 1\n",
        "\"a\", \"b\", \"y\"\n\"0.5\", \"-1.25\", \"cat\"\n 2 , 3.5 , Dog\n-0.75, 1, dog\n",
        "a,b,y\n\"0,5\",\"-1,25\",0\n2,\"3,5\",1\n\"-0,75\",1,1\n",
        "My data, 2024,,\nsecond title\n\na,b,y,\n,,,\n0.5,-1.25,0.0,\n\n2,3.5,1.0,\n-0.75,1,1.0,\n\n",
        "0.5,-1.25,no\n2,3.5,yes\n-0.75,1,yes\n",
        "0.5,-1.25,class a\n2,3.5,class b\n-0.75,1,class b\n",
        "A title\n0.5,-1.25,0\n2,3.5,1\n-0.75,1,1\n",
        ",a,b,y\n7,0.5,-1.25,False\n3,2,3.5,True\n9,-0.75,1,True\n",
        "Unnamed: 0,a,b,y\n0,0.5,-1.25,0\n1,2,3.5,1\n2,-0.75,1,1\n",
        ",0,1,2\n0,0.5,-1.25,0\n1,2,3.5,1\n2,-0.75,1,1\n",
        "400,410,class\n0.5,-1.25,a\n2,3.5,b\n-0.75,1,b\n",
        "a,2020,kind\n0.5,-1.25,-\n2,3.5,+\n-0.75,1,+\n",
        "# made in 2020\n# a b y\n0.5 -1.25 0\n2 3.5 1\n-0.75 1 1\n# the end\n",
        "% batch 3, 2020\n@RELATION toy\n@attribute a numeric\n@attribute 'b c' real\n@attribute y {0,1}\n\n@DATA\n0.5,-1.25,0\n% 1,2,3\n2,3.5,1\n-0.75,1,1\n",
        "@attribute y {0, 1}\n@attribute a real [-3.0, 3.0]\n@attribute b real\n@outputs y\n@data\n0, 0.5, -1.25\n1, 2, 3.5\n1, -0.75, TRUE\n",
        "\"a\nin mm\"|b|y\n0.5|-1.25|0\n2|3.5|1\n-0.75|1|1\n",
        "0,1,label\n0.5,-1.25,0\n2,3.5,1\n-0.75,1,1\n",
        "\"a\" \"b\" \"y\"\n\"1\" 0.5 -1.25 0\n\"2\" 2 3.5 1\n\"3\" -0.75 1 1\n",
    ] {
        let data = with(text, "").unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!((&data.values, &data.labels[..]), (&expected, &[0, 1, 1][..]), "{text:?}");
    }
    let data = with("Y,a,b\n0,0.5,-1.25\n1,2,3.5\n1,-0.75,1\n", "data.label=y").unwrap();
    assert_eq!(data.values, expected);
    assert_eq!(data.classes, ["0", "1"]);
}

#[test]
fn a_bad_table_is_refused_with_its_line() {
    for (text, cause) in [
        ("a,b,y\n#DIV/0!,2,0\n3,1,0\n4,5,1\n", "line 2"),
        ("a,b,y\n1,2,0\n#NAME?,1,0\n4,5,1\n", "line 3"),
        ("a,b,y\n1,2,0\n4,5,1\n#####,1,0\n", "line 4"),
        ("a,b,y\n1,2,0\n\n\n3,1\n4,5,1\n", "line 5 has 2 cells"),
        ("a,b,y\r\n1,2,0\r\n3,4,5,1\r\n4,5,1\r\n", "line 3 has 4 cells"),
        ("a,b,y\n1,,0\n3,4,1\n", "line 2: the value of `b` is missing"),
        ("a,b,y\nNA,NA,0\n3,4,1\n5,6,0\n", "line 2: the value of `a` is missing"),
        ("a,b,y\nNA,NA,no\n3,4,yes\n5,6,no\n", "line 2: the value of `a` is missing"),
        ("1,,0\n3,4,1\n5,6,0\n", "line 1: the value of `x2` is missing"),
        ("a,b,y\n1,2,0\n3,4,\n5,6,1\n", "line 3: the label is missing"),
        ("a,b,y\n1,2,0\n3,4,1\n5,6,2.5\n", "line 4: the label `2.5` looks like a measurement"),
        ("a,b,y\n1,2,no\n3,4,-\n5,6,yes\n", "line 3: the label is missing"),
        ("a,b,y\n<0.01,1,no\n<0.01,2,yes\n1,2,no\n2,1,yes\n", "line 2 (`<0.01,1,no`): `<0.01` in column `a`"),
        ("a,b,y\nlow,low,no\n1,2,no\n2,1,yes\n", "line 2 (`low,low,no`): `low`"),
        ("low,low,no\n1,2,no\n2,1,yes\n", "line 1 (`low,low,no`): `low`"),
        ("a,b,y\n1,2,no\n2,1,\"yes\n3,1,no\n4,1,yes\n", "line 3: a quote is never closed"),
        ("a,\"b,y\n1,2,no\n2,\"1,yes\n3,1,no\n4,1,yes\n", "line 1: a quote is never closed"),
        (
            "0,1,0\n-2.5,-0.5,0\n1.1,-1.4,1\n",
            "line 1: `0,1,0` may be a header or a point; say which with --set data.header",
        ),
        ("1,2,3\n-2.5,-0.5,0\n1.1,-1.4,1\n", "data.header"),
        ("m;u;y\n950;-2,52;0\n1.004;1,15;1\n", "line 3: the point in `1.004`"),
        ("m;u;v;y\n1,004;-2,52;0.5;0\n3;1,15;1;1\n", "line 2: the comma in `1,004`"),
        ("colour,shape,u,y\nred,round,1,0\nred,flat,2,1\n", "--set data.drop=colour,shape"),
        ("-1 1:-2.52 2:-0.54\n+1 1:1.15 2:-1.49\n", "line 1 (`-1 1:-2.52 2:-0.54`): `1:-2.52`"),
        ("a,b,y\n1,2,0\n3,inf,1\n", "line 3 (`3,inf,1`): `inf` in column `b` is not a finite number"),
        ("a,b,y\n1,2,1\n3,4,1.0\n", "one class only"),
        ("a;b;y\n1,234;2;0\n3;4;1\n", "line 2: the comma in `1,234`"),
        ("a,b,y\n", "no rows of numbers"),
        ("", "no rows of numbers"),
    ] {
        let message = with(text, "").expect_err(text).to_string();
        assert!(message.contains(cause), "{text:?}: {message}");
    }
}

#[test]
fn settings_choose_the_header_the_delimiter_the_label_and_what_is_dropped() {
    for (text, changes, names) in [
        ("0,1,0\n7,8,0\n9,10,1\n", "data.header=true", ["0", "1"]),
        ("0,7,8\n1,9,10\n", "data.label=1", ["x1", "x2"]),
        ("2,1,3\n0,7,8\n1,9,10\n", "data.label=2 data.header=true", ["1", "3"]),
        ("# y u v\n0 7 8\n1 9 10\n", "data.label=y", ["u", "v"]),
        ("id:y:note:u:v\nA:0:x:7:8\nB:1:x:9:10\n", "data.delimiter=: data.drop=ID,3 data.label=2", ["u", "v"]),
    ] {
        let table = with(text, changes).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(
            (table.values, table.labels, table.names),
            (ndarray::array![[7.0, 8.0], [9.0, 10.0]], vec![0, 1], names.map(str::to_owned).to_vec())
        );
    }
    assert_eq!(with("0,1,0\n-2.5,-0.5,0\n1.1,-1.4,1\n", "data.header=false").unwrap().labels.len(), 3);
    assert_eq!(with("0,1,0\n1,1,0\n0,0,1\n", "").unwrap().labels.len(), 3);
    let many = with("a,y\n1,10\n2,9\n3,-1\n4,9\n", "").unwrap();
    assert_eq!((many.labels, many.classes), (vec![2, 1, 0, 1], ["-1", "9", "10"].map(str::to_owned).to_vec()));
}

#[test]
fn what_is_passed_over_a_row_counter_and_a_likelier_label_are_noted() {
    let rows: String = (0..9).map(|row| format!("{},{},{},{}\n", 9 - row, row % 2, row * row, row / 5)).collect();
    let notes = with(&format!("A title\nid,target,u,flag\n{rows}"), "").unwrap().notes;
    assert_eq!((notes.passed_over, notes.header, notes.label.as_deref()), (vec![1], Some(2), Some("flag")));
    assert_eq!((notes.counters, notes.likelier_label.as_deref()), (vec!["id".to_owned()], Some("target")));
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded(3000))]

    #[test]
    fn any_text_gives_two_classes_or_an_error(text in "([012a.,;\t \"-]{0,8}\n){0,6}") {
        if let Ok(data) = with(&text, "") {
            proptest::prop_assert!(data.labels.contains(&0) && data.labels.contains(&1));
        }
    }
}

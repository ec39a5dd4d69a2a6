use super::*;
use crate::FarScale;

/// The default settings with changes such as `data.label=2 data.header=true`.
fn settings(changes: &str) -> DataSettings {
    let mut settings = serde_json::to_value(DataSettings::default()).unwrap();
    for change in changes.split_whitespace() {
        let (key, value) = change.strip_prefix("data.").unwrap().split_once('=').unwrap();
        settings[key] = if key == "header" { (value == "true").into() } else { value.into() };
    }
    serde_json::from_value(settings).unwrap()
}

fn file(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn with(text: &str, changes: &str) -> Result<RawData> {
    read(file(text).path(), &settings(changes), None)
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
        "a,b,y\n-,-,$\n0.5,-1.25,0\n2,3.5,1\n-0.75,1,1\n",
        "0.5  -1.25\t\"a b\"\n2   3.5\t\"c d\"\n-0.75 1\t\"c d\"\n",
        "0.5  -1.25\t0\n2   3.5\t1\n-0.75 1\t1\n",
        "label,a,b\n0,0.5,-1.25\n1,2,3.5\n1,-0.75,1\n",
        "a,b,kind,Remarks\n0.5,-1.25,0,new\n2,3.5,1,new\n-0.75,1,1,checked\n",
        "y,a,b\n0,0.5,-1.25\n1,2,3.5\n1,-0.75,1\n",
        "a,label,b\n0.5,0,-1.25\n2,1,3.5\n-0.75,1,1\n",
        "Target,x,y\n0,0.5,-1.25\n1,2,3.5\n1,-0.75,1\n",
        "x,y,z\n0.5,-1.25,0\n2,3.5,1\n-0.75,1,1\n",
        "PatientID,a,b,sick,record_id,notes\n17,0.5,-1.25,0,3,\n4,2,3.5,1,5,\n90,-0.75,1,1,9,\n",
        "# site, Bern, 2020\na,b,y\n0.5,-1.25,0\n# checked, twice\n2,3.5,1\n#2,,\n-0.75,1,1\n",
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
        ("a,b,y\n1,2,no\n3,4,-\n5,6,yes\n", "line 3: the label is missing"),
        ("a,b,y\n<0.01,1,no\n<0.01,2,yes\n1,2,no\n2,1,yes\n", "line 2 (`<0.01,1,no`): `<0.01` in column `a`"),
        ("a,b,y\nlow,low,no\n1,2,no\n2,1,yes\n", "line 2 (`low,low,no`): `low`"),
        ("low,low,no\n1,2,no\n2,1,yes\n", "line 1 (`low,low,no`): `low`"),
        ("a,b,y\n1,2,no\n2,1,\"yes\n3,1,no\n4,1,yes\n", "line 3: a quote is never closed"),
        ("a,\"b,y\n1,2,no\n2,\"1,yes\n3,1,no\n4,1,yes\n", "line 1: a quote is never closed"),
        (
            "0,1,0\n-2.5,-0.5,0\n1.1,-1.4,1\n",
            "line 1 (`0,1,0`) may be a header or a point; say which with --set data.header",
        ),
        ("1,2,3\n-2.5,-0.5,0\n1.1,-1.4,1\n", "data.header"),
        ("m;u;y\n950;-2,52;0\n1.004;1,15;1\n", "line 3: the point in `1.004`"),
        ("m;u;v;y\n1,004;-2,52;0.5;0\n3;1,15;1;1\n", "line 2: the comma in `1,004`"),
        ("name,town,u,y\nAda,Bern,1,0\nBo,Oslo,2,1\n", "--set data.drop=name,town"),
        ("cost,y\n$5,0\n$5,1\n$7,0\n$7,1\n", "--set data.categorical=cost"),
        ("doors,y\n2,0\n4,1\nmore,0\n", "if the column is categorical, say --set data.categorical=doors"),
        (
            &format!("sex,y\n{}female.,0\n", "female,0\nmale,1\n".repeat(5)),
            "line 12 alone has `female.` in column `sex`",
        ),
        ("sex,y\nmale,0\nmale,1\nMale,0\nfemale,1\nfemale,0\nfemale,1\n", "line 4 alone has `Male` in column `sex`"),
        ("a,b,y\n1,2,0\n#3,1,0\n4,5,1\n", "line 3 (`#3,1,0`): `#3` in column `a`"),
        ("R,1,5\nL,2,4\nR,2,5\nL,1,4\n", "which is text; say which with --set data.label=3 or --set data.label=1"),
        ("cap,kind\nflat,a\nbell,b\n", "If every column is categorical, say --set data.header"),
        ("-1 1:-2.52 2:-0.54\n+1 1:1.15 2:-1.49\n", "say which with --set data.label"),
        ("a,b,y\n1,2,0\n3,inf,1\n", "line 3 (`3,inf,1`): `inf` in column `b` is not a finite number"),
        ("a,b,y\n1,2,1\n3,4,1.0\n", "one class only"),
        ("a;b;y\n1,234;2;0\n3;4;1\n", "line 2: the comma in `1,234`"),
        ("area,rooms,price\n1.5,2,\n2.5,3,\n", "or `price`, which is empty; say which with --set data.label=rooms or"),
        ("a,type,y\n1,2,\n3,4,\n", "or `y`, which is empty"),
        ("y,x,depth\n1.5,2,0\n3.5,4,1\n", "--set data.label=depth or --set data.label=y"),
        ("age,Y,time\n1.5,2,0\n3.5,4,1\n", "--set data.label=time or --set data.label=Y"),
        ("class,a,b\n1,0.5,2.5\n2,1.5,3.5\n", "--set data.label=b or --set data.label=class"),
        ("label,a,target\n1,0.5,0\n0,1.5,1\n", "--set data.label=target or --set data.label=label"),
        (
            "site_id,a,y\n1,0.5,0\n1,1.5,1\n2,2.5,1\n",
            "--set data.drop=site_id, or keep it as a feature with --set data.keep=site_id",
        ),
        ("a,y\n1,$1.50\n2,$2.25\n3,$4.00\n4,$7.10\n", "do not look like classes"),
        (
            "a,y\n1,01\n2,001\n3,2\n",
            "apart with --set data.classes=001,01,2, or merge them with --set data.classes=01,2",
        ),
        ("a,y\n1,caf\u{fffd}\n2,tea\n", "save it as UTF-8"),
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

/// A table with this header and the given number of `rows`.
fn made(header: &str, rows: u32, row: impl Fn(u32) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |table, i| table + &row(i) + "\n")
}

fn wobble(i: u32) -> String {
    format!("{:.2}", f64::from(i).sin())
}

#[test]
fn a_column_that_numbers_the_rows_is_left_out_kept_or_asked_about_as_its_name_suggests() {
    let read = |name: &str, changes| {
        let table = made(&format!("A title\n{name},u,y"), 12, |i| format!("{},{},{}", i * 5 % 12, wobble(i), i % 2));
        with(&table, changes).map(|data| (data.names.join(","), data.notes.passed_over))
    };
    for (name, changes, features) in [
        ("id", "", "u"),
        ("No.", "", "u"),
        ("rownames", "", "u"),
        ("year", "", "year,u"),
        ("id", "data.keep=id", "id,u"),
        ("n", "data.keep=1", "n,u"),
    ] {
        assert_eq!(read(name, changes).unwrap(), (features.to_owned(), vec![1]), "{name}");
    }
    for name in ["n", "X"] {
        assert!(read(name, "").unwrap_err().to_string().contains("data.keep"), "{name}");
    }
}

#[test]
fn classes_that_come_first_in_a_table_with_no_header_are_asked_about() {
    let table = made("", 40, |i| format!("{},{},{}", 1 + i / 20, wobble(i), 500 + i * i));
    assert!(with(&table, "").unwrap_err().to_string().contains("--set data.label=3 or --set data.label=1"));
    assert_eq!(with(&table, "data.label=1").unwrap().classes, ["1", "2"]);
}

#[test]
fn whole_numbers_are_classes_or_a_quantity_only_where_that_is_plain() {
    type Label = fn(u32) -> u32;
    let cases: [(u32, Label, Option<bool>); 10] = [
        (100, |i| i % 10, Some(false)),
        (100, |i| 1 + i % 30, Some(false)),
        (100, |i| [7, 20, 500][i as usize % 3], Some(false)),
        (100, |i| i % 33, Some(true)),
        (30, |i| 60 + i * i % 41, Some(true)),
        (200, |i| (200 / (i + 1)).pow(2), Some(true)),
        (200, |i| 300 + 7 * (i % 18), None),
        (100, |i| 3 + i % 6, None),
        (100, |i| 10 * (i % 4), None),
        (20, |i| 1 + i, None),
    ];
    for (case, (rows, label, is_regression)) in cases.into_iter().enumerate() {
        let table = made("a,kg", rows, |i| format!("{},{}", wobble(i), label(i)));
        match with(&table, "") {
            Ok(data) => assert_eq!(Some(data.classes.is_empty()), is_regression, "case {case}"),
            Err(error) => {
                assert!(is_regression.is_none() && error.to_string().contains("data.task"), "{case}: {error}")
            }
        }
        assert!(with(&table, "data.task=regression").unwrap().classes.is_empty());
    }
}

#[test]
fn thousands_marks_are_read_where_the_column_shows_them() {
    for cells in [
        ["5,262.54", "1,200", "987.5", "-1,234,567"],
        ["5.262,54", "1.200", "987,5", "-1.234.567"],
        ["5'262.54", "1'200", "987.5", "-1'234'567"],
        ["5\u{a0}262,54", "1\u{a0}200", "987,5", "−1\u{a0}234\u{a0}567"],
    ] {
        let data = with(&made("a;price", 4, |i| format!("{0};{0}", cells[i as usize])), "").unwrap();
        let expected = ndarray::array![[5262.54], [1200.0], [987.5], [-1_234_567.0]];
        assert_eq!([data.values, data.targets], [expected.clone(), expected], "{cells:?}");
    }
}

#[test]
fn a_total_is_refused_with_its_line_and_a_word_alone_is_no_total() {
    let rows =
        made("name,a,y", 10, |i| format!("{},{},{}.5", ["Total", "Average", "Shell"][i as usize % 3], i * i, 2 * i));
    assert_eq!(with(&rows, "data.drop=name").unwrap().values.nrows(), 10);
    let rows = made("name,a,y", 10, |i| format!("house,{},{}.5", i * i, 2 * i));
    for last in [
        "Total,285,95",
        "Grand total,285,9.5",
        "Mean,28.5,9.5",
        ",285,95",
        "Subtotal,285,95\nx,1,2\nx,1,3\nx,2,4\nx,5,1\nx,9,9",
    ] {
        let message = with(&format!("{rows}{last}\n"), "data.drop=name").expect_err(last).to_string();
        assert!(message.contains("line 12") && message.contains("looks like a total"), "{message}");
    }
}

/// The points in `table`, for a run that was trained on `training`.
fn points(training: &str, changes: &str, table: &str, by_position: bool) -> Result<Vec<f64>> {
    let training = file(training);
    let settings = DataSettings { source: training.path().display().to_string(), ..settings(changes) };
    Ok(read_points(file(table).path(), &settings.load(FarScale::Leave).unwrap(), &settings, by_position)?
        .into_iter()
        .collect())
}

fn headed(header: &str) -> String {
    format!("{header}\n0.5,7,0\n1.5,8,1\n")
}

#[test]
fn points_are_matched_by_name_whatever_else_their_table_contains() {
    for (header, table) in [
        ("width,depth,y", "Depth (mm),WIDTH [cm]\n2,1\n4,3\n"),
        ("width,depth,y", "depth,width,notes\n2,1,\n4,3,\n"),
        ("width,depth,y", "depth,width,notes\n2,1\n4,3\n"),
        ("width,depth,y", "depth width notes\n2 1\n4 3\n"),
        ("width,depth,y", "id,depth,width,notes\nA,2,1,\nB,4,3,odd\n"),
        ("width,depth,y", "depth,width\nmm,cm\n2,1\n4,3\n"),
        ("width,depth,y", "A title,May\ndepth,width,y\n(fathoms),(ells),\n2,1,\n4,3,\n"),
        ("width,depth,y", "depth (mm),depth,width\n9,2,1\n9,4,3\n"),
        ("width,depth,y", "1,2\n3,4\n"),
        ("sepal length (cm),sepal width (cm),y", "Sepal.Width,sepal_length\n2,1\n4,3\n"),
        ("T,t,y", "t,T\n2,1\n4,3\n"),
        ("T,t,y", "t (s),T (K)\n2,1\n4,3\n"),
        ("v,v,y", "v,v,id\n1,2,9\n3,4,9\n"),
        ("5\",students',y", "students',5\"\n2,1\n4,3\n"),
    ] {
        let found = points(&headed(header), "", table, false).unwrap_or_else(|error| panic!("{table:?}: {error}"));
        assert_eq!(found, [1.0, 2.0, 3.0, 4.0], "{table:?}");
    }
}

#[test]
fn doubtful_names_are_refused_unless_the_columns_are_wanted_by_position() {
    for (header, names) in [
        ("x1,x2,label", "x,y"),
        ("area,rooms,price", "beds,sqm"),
        ("width (cm),depth (cm),y", "width (mm),depth (mm)"),
        ("width,depth,y", "dpeth,widht"),
        ("width,depth,y", "meas_depth,meas_width"),
        ("width,depth,y", "depth_mm,size"),
        ("width,depth,y", "d,w"),
        ("width,depth,y", "width,height"),
        ("width,depth,y", "width,width"),
        ("width,depth,kind", "size,kind"),
        ("x,y,label", "posY,posX"),
        ("x1,x2,label", "feature 2,feature 1"),
        ("Ab,aB,y", "ab,AB"),
        ("width (cm),depth (cm),y", "depth (mm),width (mm)"),
    ] {
        let training = headed(header);
        let table = format!("{names}\n1,2\n");
        let message = points(&training, "", &table, false).expect_err(names).to_string();
        for part in [names.split(',').next().unwrap(), header.rsplit_once(',').unwrap().0, "--by-position"] {
            assert!(message.contains(&part.replace(',', ", ")), "{message}");
        }
        assert_eq!(points(&training, "", &table, true).unwrap(), [1.0, 2.0]);
    }
    let training = "id,a,b,y\n5,0.5,7,0\n6,1.5,8,1\n";
    for table in ["id,b,a,y\n9,1,2,0\n", "y,note,q,p\n0,odd,1,2\n", "9,1,2,1\n"] {
        assert_eq!(points(training, "data.drop=id", table, true).unwrap(), [1.0, 2.0], "{table}");
    }
    assert!(points(training, "data.drop=id", "p,q,r\n1,2,3\n", true).is_err());
}

#[test]
fn a_runs_own_table_and_its_data_csv_give_its_features() {
    for (text, changes) in [
        ("v,v,y\n0.5,7,0\n1.5,8,1\n", ""),
        ("v,v,v\n0,0.5,7\n1,1.5,8\n", "data.label=1"),
        ("v,v,v,y\n0.5,3,7,0\n1.5,3,8,1\n", "data.drop=2"),
        ("label,label,label\n0,0.5,7\n1,1.5,8\n", "data.label=1"),
        ("a:b:y\n0,5:7:0\n1,5:8:1\n", "data.delimiter=:"),
        ("1,0,2\n0.5,7,0\n1.5,8,1\n", "data.header=true"),
        ("no,A,0.5,7\nyes,B,1.5,8\n", "data.label=1 data.drop=2"),
        ("0.5,7,0\n1.5,8,1\n", ""),
        ("=a,,y\n0.5,7,0\n1.5,8,1\n", ""),
        ("a,b,y,notes\nmm,cm,,\n0.5,7,0,\n1.5,8,1,\n", "data.label=y"),
    ] {
        let own = file(text);
        let data = DataSettings { source: own.path().display().to_string(), ..settings(changes) }.load(FarScale::Leave);
        let file = String::from_utf8(crate::saved::data_csv(&data.unwrap().train)).unwrap();
        for (table, by_position) in [(text, false), (text, true), (&*file, false), (&*file, true)] {
            let found = points(text, changes, table, by_position).unwrap_or_else(|error| panic!("{table:?}: {error}"));
            assert_eq!(found, [0.5, 7.0, 1.5, 8.0], "{table:?}");
        }
    }
}

#[test]
fn bad_points_are_refused_without_advising_a_setting() {
    for (table, cause) in [
        ("a;b\n", "no rows of numbers"),
        ("0,1\n0.5,2\n", "may be a header or a point"),
        ("a,b\n1,low\n2,high\n", "line 2"),
        ("a,b\nlow,high\n1,2\n", "line 2"),
        ("id,a,b\nfirst,,\nsecond,1,2\n", "line 2: the value of `a` is missing"),
        ("a,b\n5,2,3\n", "name every column"),
        ("b;a\n1,2\n3,4\n5,6\n", "line 1 (`b;a`) is no header"),
        ("7,1,0\n8,2,1\n", "differ in number"),
    ] {
        let message = points(&headed("a,b,y"), "", table, false).expect_err(table).to_string();
        assert!(message.contains(cause) && !message.contains("--set"), "{message}");
    }
}

#[test]
fn a_test_table_is_matched_as_points_are() {
    let test =
        |header, table| read(file(table).path(), &DataSettings::default(), Some(&with(&headed(header), "").unwrap()));
    for (header, table) in [
        ("v,v,y", "v,v,y\n1,2,1\n"),
        ("T,t,y", "t,T,y\n2,1,1.0\n"),
        ("width,depth,y", "Y,Depth (mm),note,Width\n1,2,odd,1\n"),
        ("width,depth,y", "depth,width,y,notes\nmm,cm,class,\n2,1,1,\n"),
        ("width,depth,y", "1,2,1\n"),
        ("width,depth,y", "kind,width,depth\n1,1,2\n"),
    ] {
        let found = test(header, table).unwrap_or_else(|error| panic!("{table:?}: {error}"));
        assert_eq!((found.values, found.labels), (ndarray::array![[1.0, 2.0]], vec![1]), "{table:?}");
    }
    assert!(test("width,depth,y", "p,q,y\n1,2,1\n").unwrap_err().to_string().contains("(width, depth)"));

    let two = settings("data.label=3,4");
    let training = read(file("a,b,u,v\n1,2,3,4\n5,6,7,9\n").path(), &two, None).unwrap();
    let test = |table| read(file(table).path(), &two, Some(&training));
    assert_eq!(test("a,b,v,u\n1,2,4,3\n").unwrap().targets, ndarray::array![[3.0, 4.0]]);
    assert!(test("a,b,p,q\n1,2,4,3\n").unwrap_err().to_string().contains("no column `u`, `v`"));
}

#[test]
fn the_header_is_told_from_units_and_titles_and_may_name_an_empty_column() {
    for (text, changes, passed_over) in [
        ("a,b,y\nmm,cm,class\n1,2,0\n3,4,1\n", "", &[2][..]),
        ("a,b,kind\n[ell],kg/m3,text\n1,2,0\n3,4,1\n", "data.header=true", &[2]),
        ("Survey,north,spring\na,b,y\n1,2,0\n3,4,1\n", "", &[1]),
        ("a,b,y,notes\n1,2,0,\n3,4,1,\n", "", &[]),
        ("a,b,y,notes\n1,2,0,\n3,4,1,\n", "data.label=y", &[]),
        ("id,a,b,y,notes\nA,1,2,0,\nB,3,4,1,odd\n", "data.drop=id,notes", &[]),
    ] {
        let table = with(text, changes).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!((table.names.join(","), &table.notes.passed_over[..]), ("a,b".to_owned(), passed_over), "{text:?}");
        assert_eq!((table.values, table.labels), (ndarray::array![[1.0, 2.0], [3.0, 4.0]], vec![0, 1]));
    }
    assert!(with("a,b,kind\nells,rods,text\n1,2,0\n3,4,1\n", "").unwrap_err().to_string().contains("line 2"));
}

/// The classes, the spellings that were merged and the rows' labels, for labels separated by `|`.
fn classes_of(labels: &str, classes: Option<&str>) -> Result<(String, String, Vec<u8>)> {
    let rows: String = labels.split('|').map(|label| format!("0.5,{label}\n")).collect();
    let settings = DataSettings { classes: classes.map(str::to_owned), ..DataSettings::default() };
    let table = read(file(&format!("a,y\n{rows}")).path(), &settings, None)?;
    let spellings: Vec<String> = table.notes.merged.iter().map(|class| class.join("=")).collect();
    Ok((table.classes.join("|"), spellings.join("|"), table.labels))
}

#[test]
fn labels_keep_their_spellings_and_data_classes_gives_them_outright() {
    for (labels, given, classes, spellings, numbers) in [
        ("Co|CO|CO|al|al|al|al", None, "al|CO", "Co=CO", &[1, 1, 1, 0, 0, 0, 0][..]),
        ("Yes|YES|Yes|YES|no|no|no", None, "no|Yes", "YES=Yes", &[1, 1, 1, 1, 0, 0, 0]),
        ("1.0|0|+1", None, "0|1", "", &[1, 0, 1]),
        ("10|01|10", None, "01|10", "", &[1, 0, 1]),
        ("10\"|5\"|5", None, "5|5\"|10\"", "", &[2, 1, 0]),
        ("pipe 5\"|'rod'|\"pipe 5\"\"\"", None, "pipe 5\"|rod", "", &[0, 1, 0]),
        ("\"a\nb, c\"|d", None, "a\nb, c|d", "", &[0, 1]),
        ("CO|Co", Some("Co,CO"), "Co|CO", "", &[1, 0]),
        ("01|001|2", Some("01,2"), "01|2", "001=01", &[0, 0, 1]),
        ("b|m|m", Some("[M, b]"), "M|b", "m=M", &[1, 0, 0]),
        ("0|1.0", Some("['1','0']"), "1|0", "", &[1, 0]),
        ("NA|\"a, b\"", Some("NA,\"a, b\""), "NA|a, b", "", &[0, 1]),
    ] {
        assert_eq!(classes_of(labels, given).unwrap(), (classes.to_owned(), spellings.to_owned(), numbers.to_vec()));
    }
    for (labels, given, cause) in [
        ("Co|CO|Co|CO|Ni", None, "--set data.classes=Co,CO,Ni, or merge them with --set data.classes=Co,Ni"),
        ("a|a|a|a|a|b|b|b|b|b|b.", None, "line 12 alone has the label `b.`; correct it or, if it is a class, say"),
        ("Co|CO|co", Some("Co,CO"), "line 4 has the class `co`"),
        ("a|b|c", Some("a,b"), "line 4 has the class `c`"),
        ("a|b", Some("a,b,c"), "no row has the class `c`"),
        ("a|b", Some("a,b,a"), "`a` twice"),
        ("a|b", Some("a"), "from 2 to 32"),
        ("a|\"b\nc", None, "line 3: a quote is never closed"),
        ("a|\"b|\"a\"|b", None, "line 3: a quote is never closed"),
        ("a|\"b|5\"|b", None, "line 3: a quote is never closed"),
    ] {
        let message = classes_of(labels, given).expect_err(labels).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn data_classes_reorders_a_built_in_source() {
    let moons = |classes: Option<&str>| {
        DataSettings { classes: classes.map(str::to_owned), ..DataSettings::default() }.load(FarScale::Leave)
    };
    let usual = moons(None).unwrap();
    let turned = moons(Some("Lower moon,upper moon")).unwrap();
    assert_eq!(turned.classes, ["Lower moon", "upper moon"]);
    for (usual, turned) in [(usual.train, turned.train), (usual.test.unwrap(), turned.test.unwrap())] {
        assert!(usual.labels.iter().zip(turned.labels).all(|(usual, turned)| usual + turned == 1));
    }
    assert!(moons(Some("a,b")).unwrap_err().to_string().contains("upper moon,lower moon"));
}

const BIRDS: &str = "island,bill,sex,mass\nDream,1.5,male,3.5\nBiscoe,2.5,female,4.5\nBiscoe,0.5,male,5.5\n\
                     Dream,NA,female,1.5\nBiscoe,3.5,.,2.5\nDream,4.5,female,\nBiscoe,5.5,female,6.5\n";

#[test]
fn categories_are_one_hot_encoded_and_incomplete_rows_are_left_out_only_on_request() {
    assert!(with(BIRDS, "").unwrap_err().to_string().contains("line 5: the value of `bill` is missing"));
    let data = with(BIRDS, "data.missing=drop").unwrap();
    assert_eq!(data.names, ["island=Biscoe", "island=Dream", "bill", "sex=female", "sex=male"]);
    let rows =
        [[0.0, 1.0, 1.5, 0.0, 1.0], [1.0, 0.0, 2.5, 1.0, 0.0], [1.0, 0.0, 0.5, 0.0, 1.0], [1.0, 0.0, 5.5, 1.0, 0.0]];
    assert_eq!((data.values, data.notes.incomplete), (ndarray::arr2(&rows), [3, 0]));

    for (text, changes, names) in [
        ("site_id,y\n10,0\n9,1\n9,1\n", "data.categorical=site_id", "site_id=9,site_id=10"),
        ("v,y\n3.1,0\n3.10,1\n3.9,1\n", "data.categorical=v", "v=3.1,v=3.10,v=3.9"),
        (&format!("gene,y\n{}Cc,0\nCc,1\n", "CC,0\nCC,1\n".repeat(20)), "", "gene=CC,gene=Cc"),
        ("on,y\nyes,0\nYES,0\nyes,1\nYES,1\n", "", "on=yes,on=YES"),
        (
            "zone,y\n1,0\nNA,0\nnan,1\n?,1\n",
            "data.na_is_category=zone data.missing=drop",
            "zone=1,zone=?,zone=NA,zone=nan",
        ),
        ("garage,y\nNone,0\nbuilt,1\nNone,1\nbuilt,0\n", "data.missing=drop", "garage=built,garage=None"),
        ("M,1,0.5\nF,2,1.5\nM,4,2.5\nF,3,0.1\n", "data.task=regression", "x1=F,x1=M,x2"),
        ("cap,kind\nflat,+\nbell,-\nflat,-\nbell,+\n", "data.header=true data.missing=drop", "cap=bell,cap=flat"),
    ] {
        let data = with(text, changes).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!((data.names.join(","), data.notes.incomplete), (names.to_owned(), [0, 0]));
    }
}

#[test]
fn later_tables_get_the_same_encoding_and_an_unseen_category_is_named() {
    let at = |table| points(BIRDS, "data.missing=drop", table, false);
    for table in [
        "sex,bill,island\nmale,7,Biscoe\n",
        "Biscoe,7,male\n",
        "island=Biscoe,island=Dream,bill,sex=female,sex=male,mass\n1,0,7,0,1,9\n",
        "1,0,7,0,1\n",
    ] {
        assert_eq!(at(table).unwrap_or_else(|error| panic!("{table:?}: {error}")), [1.0, 0.0, 7.0, 0.0, 1.0]);
    }
    let unseen =
        "line 2: `Torgersen` is not among the categories of `island` that the run was trained on (Biscoe, Dream)";
    assert!(at("island,bill,sex\nTorgersen,7,male\n").unwrap_err().to_string().contains(unseen));
    assert!(at("island,bill,sex\nDream,7,MALE\n").unwrap_err().to_string().contains("`MALE` is not among"));
    assert!(at("island,bill,sex\nDream,7,NA\n").unwrap_err().to_string().contains("`sex` is missing"));

    let dropping = settings("data.missing=drop");
    let test = |table| read(file(table).path(), &dropping, Some(&with(BIRDS, "data.missing=drop").unwrap()));
    let found = test("mass,sex,bill,island\n1,male,7,Dream\n2,,8,Dream\n").unwrap();
    assert_eq!((found.values, found.notes.incomplete), (ndarray::array![[0.0, 1.0, 7.0, 0.0, 1.0]], [3, 1]));
    assert!(test("island,bill,sex,mass\nTorgersen,7,male,1\n").unwrap_err().to_string().contains(unseen));
}

#[test]
fn a_full_row_is_a_row_even_if_it_starts_with_a_hash() {
    for names in [["#1", "#2", "guest"], ["guest", "#1", "# 2"], ["#ff0000", "#00ff00", "#"]] {
        for (header, delimiter) in [("line,x,y", ","), ("line,x,y", "\t"), ("# made in 2020\nline,x,y", ";"), ("", ",")]
        {
            let table = made(header, 150, |i| format!("{},{},{}", names[i as usize / 50], wobble(i), wobble(i * i)));
            let data = with(&table.replace(',', delimiter), "data.categorical=1 data.label=3").unwrap();
            assert_eq!(data.values.dim(), (150, 4), "{names:?} {header}");
        }
    }
    let training = "line,y\n#a,0\n#a,1\n#b,0\n#b,1\n";
    assert_eq!(points(training, "", "line\n#b\n#a\n", false).unwrap(), [0.0, 1.0, 1.0, 0.0]);
}

#[test]
fn a_refusal_names_the_way_to_keep_a_category_that_looks_missing() {
    let table = made("region,mark,y", 12, |i| {
        format!("{},{},{}", ["EU", "NA"][i as usize % 2], ["a", "b", "?"][i as usize % 3], wobble(i))
    });
    let refusal = |changes| with(&table, changes).unwrap_err().to_string();
    assert!(refusal("").ends_with("If `NA` is a category, say --set data.na_is_category=region"));
    assert!(refusal("data.na_is_category=region").ends_with("--set data.na_is_category=region,mark"));
    let changes = "data.na_is_category=region,mark data.missing=drop";
    assert_eq!(with(&format!("{table},a,1\n"), changes).unwrap().values.dim(), (12, 5));
    assert_eq!(points(&table, changes, "region,mark\nNA,?\n", false).unwrap(), [0.0, 1.0, 1.0, 0.0, 0.0]);
}

#[test]
fn a_column_that_maps_one_to_one_onto_the_label_is_asked_about() {
    type Pair = fn(u32) -> String;
    fn target(i: u32) -> f64 {
        3.0 + f64::from(i).sin()
    }
    let cases: [(Pair, bool); 8] = [
        (|i| format!("{},{}", ["benign", "malignant"][i as usize % 2], i % 2), true),
        (|i| format!("{},{}", [7.5, -1.0, 2.0][i as usize % 3], ["a", "b", "c"][i as usize % 3]), true),
        (|i| format!("{},{}", ["low", "top", "mid"][i as usize % 3], [0.5, 9.5, 4.5][i as usize % 3]), true),
        (|i| format!("{},{}", -target(i).ln(), target(i)), true),
        // One row breaks the map, the feature is coarser than the label, or neither ever repeats.
        (|i| format!("{},{}", (i + u32::from(i == 7)) % 2, i % 2), false),
        (|i| format!("{},{}", i % 2, i % 4), false),
        (|i| format!("{},{}", target(i * i), target(i)), false),
        (|i| format!("{},{}", target(i / 2 + 99), target(i / 2)), false),
    ];
    for (case, (pair, is_copy)) in cases.into_iter().enumerate() {
        // The last case has every row twice.
        let table = made("a,b,label", 40, |i| format!("{},{}", wobble(if case == 7 { i / 2 } else { 3 * i }), pair(i)));
        let refusal = with(&table, "").err().map(|error| error.to_string());
        assert_eq!(refusal.is_some(), is_copy, "{case}: {refusal:?}");
        assert!(refusal.is_none_or(|said| said.contains("one to one") && said.contains("--set data.drop=b,")));
        assert!(with(&table, "data.keep=b").is_ok() && with(&table, "data.drop=b").is_ok());
    }
}

fn loaded(table: &str, changes: &str, seed: u64) -> Data {
    let table = file(table);
    let settings = DataSettings { source: table.path().display().to_string(), seed, ..settings(changes) };
    settings.load(FarScale::Standardize).unwrap()
}

#[test]
fn every_split_of_a_table_is_standardized_or_none_is() {
    let rare_category = made("x,site,y", 200, |i| {
        format!("{},{},{}", wobble(i), ["c", "a", "b"][if i < 2 { 0 } else { 1 + i as usize % 2 }], wobble(i * i))
    });
    let rare_one = made("x,flag,y", 200, |i| format!("{},{},{}", wobble(i), u8::from(i == 0), wobble(i * i)));
    let outlier =
        made("x,y", 200, |i| format!("{},{}", if i == 0 { "100".to_owned() } else { wobble(i) }, wobble(i * i)));
    for (table, is_standardized) in [(rare_category, false), (rare_one, false), (outlier, true)] {
        assert!((0..8).all(|seed| loaded(&table, "data.test=0.5", seed).scales.is_some() == is_standardized));
    }
}

#[test]
fn a_column_that_is_constant_to_within_rounding_is_only_centred() {
    for shares in [["1.0"; 3], ["1.0", "1.0000000000000002", "0.9999999999999999"]] {
        let data =
            loaded(&made("size,share,y", 90, |i| format!("{i}.5,{},{}", shares[i as usize % 3], wobble(i))), "", 0);
        let points = ndarray::array![[45.0, 0.999], [45.0, 41.0]];
        let seen = moonbayes_core::model::data::features(&points, data.scales.as_deref());
        assert!((seen - ndarray::array![[0.0, -0.001], [0.0, 40.0]]).iter().all(|gap| gap.abs() < 1e-6));
    }
}

proptest::proptest! {
    #![proptest_config(moonbayes_core::testing::seeded(3000))]

    #[test]
    fn any_text_gives_two_classes_a_regression_or_an_error(text in "([012a.,;\t \"-]{0,8}\n){0,6}") {
        if let Ok(data) = with(&text, "") {
            proptest::prop_assert!(data.labels.contains(&0) && data.labels.contains(&1) || data.targets.nrows() > 2);
        }
    }
}

//! Every format against figures worked out from its fixture, and the ways in which people save a table.

use super::*;
use proptest::prelude::*;

macro_rules! fixtures {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../tests/fixtures/", $name)))),*] };
}

const FIXTURES: &[(&str, &str)] = fixtures! {
    "sacct.psv" "jobs.swf" "helios.csv" "acme.csv" "alibaba-2023.csv" "alibaba-2025.csv" "jobs.csv" "philly.json"
    "faults.json" "kueue.prom" "pods.yaml" "workloads.yaml" "events.json"
};

fn fixture(name: &str) -> &'static str {
    FIXTURES.iter().find(|pair| pair.0 == name).unwrap().1
}

fn mapped(bytes: impl Into<Vec<u8>>, mapping: &[(&str, &str)]) -> Result<History, String> {
    let mut columns = Columns::default();
    mapping.iter().try_for_each(|(key, value)| columns.set(key, value))?;
    let stream = bytes::decode(Cursor::new(bytes.into())).map_err(|error| error.to_string())?;
    Input::new("f".into(), stream).and_then(|input| read_input(input, &columns)).map_err(|error| error.to_string())
}

pub fn history(text: &str) -> History {
    mapped(text, &[]).unwrap()
}

pub fn refusal(text: &str) -> String {
    mapped(text, &[]).err().unwrap()
}

#[test]
fn each_format_gives_its_jobs_and_hours() {
    for (name, format, jobs, cpu_hours, gpu_hours, rows) in [
        ("sacct.psv", "sacct", 8, 16.0 + 6.0 + 2.0, 4.0 + 2.0, (7, 5)),
        ("jobs.swf", "swf", 3, 40.0, 0.0, (4, 3)),
        ("helios.csv", "helios", 2, 66.0, 16.0, (2, 2)),
        ("acme.csv", "acme", 1, 100.0, 8.0, (1, 1)),
        ("alibaba-2023.csv", "alibaba-2023", 3, 10.5, 3.0, (3, 3)),
        ("alibaba-2025.csv", "alibaba-2025", 2, 32.0, 2.0, (2, 2)),
        ("jobs.csv", "csv", 3, 28.251, 7.0, (3, 3)),
        ("philly.json", "philly", 3, 0.0, 4.0, (3, 3)),
        ("pods.yaml", "pods", 2, 4.5, 2.0, (4, 3)),
        ("workloads.yaml", "kueue-workloads", 1, 8.0, 4.0, (1, 1)),
    ] {
        let got = history(fixture(name)).summary();
        assert_eq!((got.format, got.jobs, (got.rows.read, got.rows.kept)), (format, jobs, rows), "{name}");
        assert!((got.cpu_hours - cpu_hours).abs() < 0.001 && (got.gpu_hours - gpu_hours).abs() < 0.001, "{got:?}");
        assert!(got.warnings().is_empty(), "{got:?}");
    }
}

#[test]
fn sacct_waits_from_eligibility_and_joins_attempts() {
    let jobs = history(fixture("sacct.psv")).jobs;
    assert_eq!((jobs[0].wait, jobs[0].size.amounts()), (1200.0, [16.0, 62.5 * 1024.0 * 1024.0 * 1024.0, 4.0]));
    assert_eq!((jobs[1].wait, jobs[1].run, jobs[1].lost, jobs[1].interruptions), (0.0, 5400.0, 1800.0, 1));
    assert_eq!(jobs[1].held_until() - jobs[1].submitted, 7200.0);
    assert_eq!(jobs[1].size.memory_bytes, 4000.0 * 1024.0 * 1024.0);
    let states: Vec<State> = jobs.iter().map(|job| job.state).collect();
    assert_eq!(states[1..4], [State::Completed, State::Withdrawn, State::Waiting]);
    assert_eq!((jobs[3].wait, jobs[7].state, jobs[7].run), (3600.0, State::Running, 7200.0));
}

#[test]
fn overlapping_exports_count_each_job_once() {
    let twice = history(&fixture("helios.csv").repeat(2)).summary();
    assert_eq!((twice.jobs, twice.cpu_hours, twice.rows.read, twice.rows.kept), (2, 66.0, 5, 2));
    assert!(twice.warnings().is_empty());
}

#[test]
fn kubernetes_objects_give_start_up_times() {
    let pods = history(fixture("pods.yaml")).jobs;
    assert_eq!((pods[0].size.pods, pods[0].wait, pods[0].startup), (2, 60.0, 120.0));
    assert_eq!((pods[1].state, pods[1].startup), (State::Starting, 3600.0));
    let kueue = history(fixture("workloads.yaml"));
    assert_eq!((kueue.jobs[0].wait, kueue.jobs[0].startup, kueue.cuts.len()), (1800.0, 120.0, 2));
}

#[test]
fn histograms_are_added_over_labels_and_subtracted_over_time() {
    let scrape = history(fixture("kueue.prom"));
    let buckets = |history: &History| BucketCounts::of(&history.scrapes).histograms.into_values().next().unwrap();
    assert_eq!(buckets(&scrape), [(40.0, 21.0), (80.0, 50.0), (160.0, 32.0), (f64::INFINITY, 0.0)]);
    assert_eq!(BucketCounts::of(&scrape.scrapes).timed_out, 7.0);
    let scrapes =
        [(5, 10), (6, 14), (1, 20)].map(|(a, b)| format!("h_bucket{{le=\"1\"}} {a}\nh_bucket{{le=\"+Inf\"}} {b}\n"));
    assert_eq!(buckets(&history(&scrapes.concat())), [(1.0, 2.0), (f64::INFINITY, 22.0)]);
    let answer = r#"{"data": {"resultType": "matrix", "result": [
        {"metric": {"__name__": "h_bucket", "le": "1"}, "values": [[0, "5"], [9, "6"]]},
        {"metric": {"__name__": "h_bucket", "le": "+Inf"}, "values": [[0, "10"], [9, "14"]]}]}}"#;
    assert_eq!(buckets(&history(answer)), [(1.0, 1.0), (f64::INFINITY, 3.0)]);
}

#[test]
fn faults_are_paired_by_node_and_cause() {
    let faults = history(fixture("faults.json")).faults;
    let days: Vec<_> =
        faults.iter().map(|fault| (fault.start / 86_400.0, fault.end.map(|end| end / 86_400.0))).collect();
    assert_eq!(days, [(1.0, None), (1.5, Some(2.0))]);
}

#[test]
fn a_table_reads_alike_however_it_is_saved() {
    let clean = fixture("jobs.csv");
    let european = clean.replace(',', ";").replace('.', ",").replace("2024-03-15", "15.03.2024");
    for text in [
        european.clone(),
        format!("sep=;\r\nJobs: March;;\r\n;;;\r\n{}", european.replace('\n', "\r\n;;;\r\n")),
        clean.replace(',', "\t").replace("2024-03-15", "3/15/24").replace("2024-03-16", "3/16/24"),
        clean.replace(',', "\",\"").lines().map(|line| format!("\"{line}\"\r")).collect(),
        clean.replace("c,train", "c,Train").replace("32Gi", "32 GiB") + "Total,,3,150,10800,24.5,,6,\n",
        clean.replace(',', " , ").replace("submitted", "Submit Time").replace("failed", "FAILED"),
        clean.replace("5400.5", "\"5,400.5\"").replace("3600", "1:00:00").replace('\n', ",\n"),
    ] {
        assert_eq!(format!("{:?}", history(&text).jobs), format!("{:?}", history(clean).jobs), "{text}");
    }
}

#[test]
fn doubt_and_damage_are_named_with_their_line() {
    for end in ["\n", "\r\n"] {
        let table = |rows: &[&str]| [&["Title", "submitted;runtime"], rows, &[""]].concat().join(end);
        assert!(refusal(&table(&["0;1", "", "5;1,500"])).starts_with("f:5: `1,500` in `runtime` may have"));
        assert!(refusal(&table(&["01/02/2024 10:00;1"])).contains("f:3: `01/02/2024 10:00` in `submitted` may have"));
        assert!(refusal(&table(&["soon;1"])).contains("`submitted` is not a date"));
        let warnings = history(&table(&["0;1", "1;-5", "2;1"])).summary().warnings();
        assert_eq!(warnings[0].message, "f:4: 1 row dropped: times that run backwards");
    }
    assert!(refusal("submitted,runtime\n45366.33,60\n").contains("a spreadsheet's days or seconds"));
    assert_eq!(history(&fixture("jobs.csv").replace("infer", "in\nfer")).jobs.len(), 2);
    assert!(refusal("when,took\n1,2\n").contains("--column submitted=NAME"));
    assert!(refusal("JobID    State\n-------- ------\n1        FAILED\n").contains("--parsable2"));
    assert!(refusal(&format!("submitted,class\n1,\"a\n{}", "2,b\n".repeat(99))).contains("f:2: a quotation mark"));
    assert_eq!(history("submitted,started,ended\n0,1,2\n3,4").jobs.len(), 1);
}

#[test]
fn a_date_far_down_settles_the_order() {
    let text = format!("submitted,runtime\n{}13/02/2024,1\n", "01/02/2024,1\n".repeat(100_000));
    assert_eq!(history(&text).submissions().map(|(first, last)| last - first), Some(12.0 * 86_400.0));
}

#[test]
fn any_table_reads_with_a_mapping() {
    let mapping = [("submitted", "when"), ("runtime", "took in m"), ("memory", "ram in Mi")];
    let job = mapped("when,took,ram,cpus\n60,1.5,512,2\n", &mapping).unwrap().jobs[0];
    assert_eq!((job.submitted, job.run, job.size.amounts()), (60.0, 90.0, [2.0, 536_870_912.0, 0.0]));
    assert!(mapped("when,tok,ram\n1,2,3\n", &mapping).err().unwrap().contains("did you mean tok?"));
    let (header, rows) = fixture("sacct.psv").split_once('\n').unwrap();
    let [bare, whole] = [mapped(rows, &[("header", header)]).unwrap(), history(fixture("sacct.psv"))];
    assert_eq!(format!("{:?}", bare.jobs), format!("{:?}", whole.jobs));
}

#[test]
fn written_jobs_read_back_and_start_no_formula() {
    let mut writer = JobWriter::new(Vec::new()).unwrap();
    let instants = JobRow { submitted_s: 1.5, bound_s: Some(2.0), ready_s: Some(500.0), ..JobRow::default() };
    let attempts =
        JobRow { last_bound_s: Some(420.0), cut_starts_s: &[100.0, 300.25], ended_s: Some(900.0), ..instants };
    writer
        .write(&JobRow { name: "=1-0", workload: "=1", outcome: "completed", pods: 2, cpu: 4.0, ..attempts })
        .unwrap();
    let text = String::from_utf8(writer.finish().unwrap()).unwrap();
    assert!(text.contains("\n'=1-0,'=1,"));
    let History { jobs, cuts, groups, .. } = history(&text);
    assert_eq!((jobs[0].wait, jobs[0].startup, jobs[0].run, groups[1].name.as_str()), (0.5, 80.0, 400.0, "=1"));
    assert_eq!(jobs[0].held_until(), 900.0);
    assert_eq!(cuts.iter().map(|cut| cut.seconds).collect::<Vec<_>>(), [100.0, 300.25]);
}

#[test]
fn packing_lists_are_told_apart() {
    let path = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/alibaba-2023.csv"));
    let pod = trace_pods(path).unwrap().unwrap().remove(0);
    assert_eq!(
        (pod.cpu_milli, pod.num_gpu, pod.gpu_milli, pod.gpu_spec),
        (4000, 1, 500, vec!["T4".into(), "A10".into()])
    );
    assert_eq!(trace_nodes(path), Ok(None));
}

/// A fixture with some of its words replaced by awkward ones, and perhaps cut short.
pub fn damaged() -> impl Strategy<Value = String> {
    let word = prop_oneof![
        "[-+0-9.,:e/]{0,12}",
        "[\\[\\]{}\"'|;=é \n\r\t#_%-]{0,3}",
        "(1e308|-1e308|nan|inf|0|-1|4294967296|9999-12-31|1_\\[0-4294967295\\]|null|Unknown|1:0)"
    ];
    let edits = prop::collection::vec((any::<prop::sample::Index>(), word), 0..4);
    (0..FIXTURES.len(), edits, 0..2000usize).prop_map(|(fixture, edits, length)| {
        let mut words: Vec<String> =
            FIXTURES[fixture].1.split_inclusive([',', '|', ' ', '\n']).map(String::from).collect();
        for (place, word) in edits {
            let old = place.get_mut(&mut words);
            *old = word + &old[old.len() - 1..];
        }
        words.into_iter().take(length).collect()
    })
}

proptest! {
    #![proptest_config(crate::base::seeded(1500))]

    #[test]
    fn a_damaged_file_is_refused_by_name_or_accounted_for(text in damaged()) {
        match mapped(text, &[]).map(|history| history.summary()) {
            Err(message) => prop_assert!(message.starts_with("f:"), "{}", message),
            Ok(got) => {
                prop_assert_eq!(got.rows.read, got.rows.kept + got.rows.dropped.iter().map(|d| d.rows).sum::<u64>());
                prop_assert!((0.0..1e30).contains(&(got.cpu_hours + got.gpu_hours)), "{:?}", got);
            }
        }
    }
}

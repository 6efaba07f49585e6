//! The corners of each format, with figures worked out by hand.

use crate::history::tests::{history, refusal};
use crate::history::{BucketCounts, History, Spell, State};
use serde_json::{Value, json};

fn hours(text: &str) -> (usize, f64, f64) {
    let summary = history(text).summary();
    (summary.jobs, (summary.cpu_hours * 1e3).round() / 1e3, (summary.gpu_hours * 1e3).round() / 1e3)
}

fn warnings(text: &str) -> String {
    history(text).warnings().into_iter().map(|warning| warning.message).collect()
}

const TIMES: &str = "2026-03-02T00:00:00|2026-03-02T00:00:00|2026-03-02T01:00:00";

#[test]
fn sacct_that_was_saved_anew_is_not_misread() {
    let table = |name: &str, elapsed: &str| {
        let row = |id: u32| format!("{id}|{name}|COMPLETED|{TIMES}|{elapsed}|cpu=2\n");
        format!("JobID|JobName|State|Submit|Start|End|ElapsedRaw|AllocTRES\n{}{}", row(1), row(2))
    };
    assert!(refusal(&table("\"a", "3600").replace('|', ";")).starts_with("f:2: a quotation mark here takes in"));
    assert!(refusal(&table("a", "3.600")).contains("is not whole seconds"));
    assert_eq!(hours(&table("a", "3600.0")), (2, 4.0, 0.0));
    assert_eq!(hours(&table("a~b", "3600").replace('\n', "\r").replace('~', "\n")), (2, 4.0, 0.0));
}

#[test]
fn sacct_names_and_commands_may_hold_bars_and_line_breaks() {
    let header = "JobID|JobName|State|Submit|Start|End|SubmitLine|AllocTRES|Comment\n";
    let rows = [
        ("a", "b", "c"),
        ("a|b", "x | y | z", "c|d"),
        ("a", "x &&\ny |\nz", "c"),
        ("a\nb", "x", "c\nd"),
        ("\"a", "", ""),
    ];
    let row = |(id, (name, line, comment))| format!("{id}|{name}|COMPLETED|{TIMES}|{line}|cpu=2|{comment}\n");
    let text = header.to_string() + &(1..).zip(rows).map(row).collect::<String>();
    assert_eq!((hours(&text), warnings(&text)), ((5, 10.0, 0.0), String::new()));
    let delimited =
        format!("JobID|State|Submit|Start|End|AllocTRES|JobName\n1|FAILED|{TIMES}|cpu=2|").replace('|', "^|^");
    assert_eq!(hours(&(delimited + "a|b\n")), (1, 2.0, 0.0));
}

#[test]
fn sacct_arrays_and_slices_are_counted() {
    let export = |rows: &str| format!("JobID|State|Submit|Start|End|AllocTRES\n{rows}");
    let waiting = export("7_[1-3,8-14:2,104-13...]|PENDING|2026-03-02T00:00:00|Unknown|Unknown|\n");
    assert!(hours(&waiting).0 == 7 && warnings(&waiting).contains("--array"));
    let started = export(&format!("7_2|COMPLETED|{TIMES}|cpu=1,gres/gpu=2,gres/gpu:a100_1g.10gb=2\n"));
    assert_eq!(hours(&started), (1, 1.0, 0.284));
    let both = History::merged(vec![history(&started), history(&waiting)]).unwrap().unwrap();
    assert_eq!((both.jobs.len(), both.summary().jobs_never_started), (7, 6));
}

#[test]
fn files_without_ids_share_the_jobs_that_are_alike() {
    let table = |rows: &str| history(&format!("submitted,runtime,cpu\n{rows}"));
    let both = History::merged(vec![table("0,60,1\n9,60,1\n9,60,1\n"), table("9,60,1\n9,60,1\n9,60,2\n20,60,1\n")]);
    assert_eq!(both.unwrap().unwrap().jobs.len(), 5);
    let apart = History::merged(vec![table("0,60,1\n9,60,1\n"), table("900000,60,1\n")]).unwrap().unwrap();
    assert_eq!(apart.notes[0].code, "histories-gap");
}

#[test]
fn swf_gives_its_stated_size_and_joins_parts() {
    let row = |id, status| format!("{id} 0 0 3600 4 -1 -1 4 -1 -1 {status} 1 1 -1 1 1 -1 -1\n");
    let rows = [(1, 2), (1, 3), (2, 2), (2, 3), (2, 1), (3, 2)].map(|(id, status)| row(id, status)).concat();
    assert_eq!(hours(&rows), (3, 16.0, 0.0));
    for (header, cpus) in
        [("MaxProcs: 96", 96.0), ("MaxProcs: 338 (300 38)", 338.0), ("MaxNodes: 7\n; MaxProcs: 28", 28.0)]
    {
        let nodes = history(&format!("; {header}\n{rows}")).machine().remove(0);
        assert_eq!(f64::from(nodes.count) * nodes.size[0], cpus);
    }
}

#[test]
fn a_table_is_read_by_its_headings_and_says_what_it_leaves() {
    assert_eq!(hours("Submit time;Duration (min);CPU (m);GPUs requested\n0;90,5;2000;8\n"), (1, 3.017, 12.067));
    assert_eq!(hours("submitted,runtime,cpu\n,[h],\n0,2,3\n"), (1, 6.0, 0.0));
    let batsim = "job_id,submission_time,requested_number_of_resources,starting_time,execution_time,finish_time\n";
    assert_eq!(hours(&format!("{batsim}1,10,4,7200,3600,10800\n2,20,4,-1,-1,-1\n")), (2, 4.0, 0.0));
    let never = history("submit_time,start_time,end_time\n1772409600,0,1772409900\n");
    assert_eq!(never.jobs[0].state, State::Withdrawn);
    assert!(warnings("submitted,runtime,cpu,gpus_per_node\n0,1,1,8\n").contains("`gpus_per_node`. If one holds it"));
    assert!(warnings("submitted,runtime,cpu,memory\n0,1,1,64\n").contains("`memory` has no unit"));
    assert!(warnings("submitted,runtime,cpu\n0,1,n/a\n1,1,1\n").contains("`cpu` is empty for 1 job"));
    let teams = history("submitted,runtime,cpu,Team,user\n0,1,1,vision,a\n");
    assert_eq!((teams.groups[1].name.as_str(), teams.unread_columns), ("vision", vec!["user".to_string()]));
}

#[test]
fn a_file_that_is_no_history_is_not_repeated() {
    for text in ["DB_PASSWORD=hunter2\n", "admin,hunter2\nguest,hunter2\n", "hunter2\n"] {
        assert!(!refusal(text).contains("hunter2"));
    }
}

fn workload(status: Value, conditions: &[(&str, &str, u32)]) -> History {
    let condition = |&(kind, reason, hour): &(&str, &str, u32)| {
        json!({"type": kind, "status": "True",
        "reason": reason, "lastTransitionTime": format!("2026-03-02T{hour:02}:00:00Z")})
    };
    let spec = json!({"resources": {"requests": {"cpu": 8}}, "overhead": {"cpu": 1},
        "containers": [{"resources": {"limits": {"cpu": 1, "amd.com/gpu": 1}}}]});
    let mut object = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "status": status,
        "metadata": {"name": "w", "creationTimestamp": "2026-03-02T00:00:00Z"},
        "spec": {"podSets": [{"name": "main", "count": 4, "template": {"spec": spec}}]}});
    object["status"]["conditions"] = conditions.iter().map(condition).collect();
    history(&object.to_string())
}

#[test]
fn a_workload_holds_what_was_admitted_for_as_long_as_it_was() {
    let last_hour = [("Admitted", "", 10), ("PodsReady", "Recovered", 10), ("Finished", "Succeeded", 11)];
    let admission = json!({"podSetAssignments": [{"name": "main", "count": 2}]});
    let evicted =
        workload(json!({"admission": admission, "accumulatedPastExecutionTimeSeconds": 9 * 3600}), &last_hour);
    let (job, summary) = (evicted.jobs[0], evicted.summary());
    assert_eq!((job.wait, summary.cpu_hours, summary.gpu_hours), (3600.0, 180.0, 20.0));
    assert!(job.startup.is_nan() && evicted.groups[job.group as usize].gpu == "amd.com/gpu");
    let timeouts = json!({"evictions": [{"reason": "PodsReadyTimeout", "count": 2}]});
    let cut = workload(json!({"schedulingStats": timeouts, "accumulatedPastExecutionTimeSeconds": 600}), &last_hour);
    assert_eq!(cut.cuts.iter().map(|cut| cut.seconds).collect::<Vec<_>>(), [300.0, 300.0]);
}

/// The starts of up to a second, and the longer ones.
fn starts(files: &[String]) -> Vec<f64> {
    let files: Vec<History> = files.iter().map(|text| history(text)).collect();
    BucketCounts::of(files.iter().flat_map(|file| &file.scrapes)).histograms["h"]
        .iter()
        .map(|bucket| bucket.1)
        .collect()
}

#[test]
fn scrapes_are_added_over_processes_and_subtracted_within_one() {
    let scrape = |process: u32, quick: u32, slow: u32| {
        let all = quick + slow;
        format!("h_bucket{{le=\"1\"}} {quick}\nh_bucket{{le=\"+Inf\"}} {all}\nprocess_start_time_seconds {process}\n")
    };
    assert_eq!(starts(&[scrape(2, 1, 2) + &scrape(1, 30, 40)]), [31.0, 42.0]);
    assert_eq!(starts(&[scrape(1, 30, 40), scrape(1, 1, 2)]), [29.0, 38.0]);
    assert_eq!(starts(&[scrape(1, 0, 20) + &scrape(1, 30, 0)]), [30.0, 20.0]);
    assert_eq!(starts(&[scrape(1, 1, 2), scrape(1, 1, 2)]), [1.0, 2.0]);
}

#[test]
fn a_range_counts_what_happened_within_it() {
    let series = |queue: &str, values: Value| {
        json!({"metric": {"__name__": "h_bucket", "le": "+Inf",
        "queue": queue}, "values": values})
    };
    let result = [
        series("old", json!([[0, "50"], [60, "51"], [120, "2"]])),
        series("new", json!([[60, "10"], [120, "20"]])),
        series("gone", json!([[0, "900"]])),
    ];
    let reply = json!({"data": {"resultType": "matrix", "result": result}, "warnings": ["partial"]}).to_string();
    assert!(starts(std::slice::from_ref(&reply)) == [23.0] && warnings(&reply).contains("partial"));
    assert!(refusal(r#"{"status": "error", "errorType": "timeout", "error": "too slow"}"#).contains("too slow"));
    assert!(refusal(r#"{"data": {"resultType": "vector", "result": []}}"#).contains("empty result"));
    assert!(refusal(r#"{"data": {"resultType": "vector", "result": [{"histogram": []}]}}"#).contains("native"));
}

#[test]
fn events_time_a_pull_and_show_one_that_a_timeout_ended() {
    let text = include_str!("../../../tests/fixtures/events.json");
    let pod = history(text).pod_starts.remove(0);
    assert_eq!((pod.pull(), pod.mount()), (Some(Spell::ended(120.5)), Some(Spell::ended(60.0))));
    let stuck =
        history(&text.replace("\"Pulled\"", "\"Other\"").replace("\"Started\"", "\"Other\"")).pod_starts.remove(0);
    assert_eq!(stuck.pull(), Some(Spell::censored(120.0)));
    assert_eq!(stuck.under_timeout(Some(90.0)).pull(), Some(Spell::censored(30.0)));
}

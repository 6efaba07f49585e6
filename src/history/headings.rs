//! What a column's heading says: what the column holds, and in which unit.

use super::table::plain;

/// The keys of [`super::Columns`], each with the usual headings for it, the surest first. They are written without
/// spaces, punctuation and units.
const USUAL: &[(&str, &str)] = &[
    ("submitted", "submitted submit submittime submittedat submittedtime submissiontime submission submitdate"),
    ("submitted", "timesubmit queuedat arrival arrivaltime created createdat creationtime creationtimestamp timestamp"),
    ("started", "started start starttime startedat startingtime startdate timestart scheduled scheduledtime bound"),
    ("ready", "ready readytime readyat"),
    ("ended", "ended end endtime endedat enddate timeend finished finish finishtime finishedat completiontime"),
    ("ended", "completedat"),
    ("wait", "wait waittime waitingtime queuetime queuewait queuewaittime"),
    ("runtime", "runtime duration elapsed elapsedtime executiontime exectime runningtime runduration jobduration"),
    ("id", "jobid id jobnumber"),
    ("workload", "workload class team teamname project account tenant department group workloadname namespace"),
    ("queue", "queue queuename localqueue partition"),
    ("state", "state status outcome finalstate jobstate jobstatus phase"),
];

/// The same for amounts, once the [`FILLERS`] are taken out.
const AMOUNTS: &[(&str, &str)] = &[
    ("pods", "pods pod nodes node nnodes replicas workers"),
    ("cpu", "cpu cpus ncpu ncpus vcpu vcpus cores core ncores cpucores cpucore processors procs nprocs resources"),
    ("memory", "memory mem ram"),
    ("gpus", "gpus gpu ngpu ngpus nvidiacomgpu amdcomgpu accelerators"),
];

/// Words beside an amount that do not change what it is.
const FILLERS: &str = "n no nr num number of count total req request requests requested alloc allocated size";

const TIME_UNITS: &[(f64, &str)] = &[
    (1e-9, "ns nanos nanoseconds"),
    (1e-6, "us µs micros microseconds"),
    (1e-3, "ms msec msecs millis millisecond milliseconds"),
    (1.0, "s sec secs second seconds sekunden mmss hhmmss"),
    (60.0, "m min mins minute minutes minuten hhmm"),
    (3600.0, "h hr hrs hour hours stunden"),
    (86_400.0, "d day days tage"),
];

const MEMORY_UNITS: &[(f64, &str)] = &[
    (1.0, "b bytes"),
    (1e3, "k kb"),
    (1e6, "m mb"),
    (1e9, "g gb"),
    (1e12, "t tb"),
    (1024.0, "ki kib"),
    (1_048_576.0, "mi mib"),
    (1_073_741_824.0, "gi gib"),
    (1_099_511_627_776.0, "ti tib"),
];

const COUNT_UNITS: &[(f64, &str)] = &[(0.001, "m milli millis millicores millicpu")];

fn place_in(list: &str, word: &str) -> Option<usize> {
    list.split(' ').position(|listed| listed == word)
}

fn size_of(units: &[(f64, &str)], word: &str) -> Option<f64> {
    units.iter().find(|(_, names)| place_in(names, word).is_some()).map(|(size, _)| *size)
}

/// The seconds in a unit of time, such as `min` or `Hours`.
pub fn time_unit(word: &str) -> Option<f64> {
    size_of(TIME_UNITS, &word.to_lowercase())
}

/// A heading as lower-case words. `runTime (ms)` has three.
pub struct Heading(Vec<String>);

impl Heading {
    pub fn new(text: &str) -> Self {
        let mut spaced = text.replace('%', " percent ");
        for (written, word) in [("hh:mm:ss", "hhmmss"), ("hh:mm", "hhmm"), ("mm:ss", "mmss")] {
            if let Some(place) = spaced.to_ascii_lowercase().find(written) {
                spaced.replace_range(place..place + written.len(), word);
            }
        }
        let mut words = Vec::new();
        for part in spaced.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()) {
            let mut start = 0;
            // `GiB` and `vCPUs` are one word each.
            for ((_, before), (place, letter)) in part.char_indices().zip(part.char_indices().skip(1)) {
                if before.is_lowercase() && letter.is_uppercase() && place - start > 2 {
                    words.push(plain(&part[start..place]));
                    start = place;
                }
            }
            words.push(plain(&part[start..]));
        }
        words.retain(|word| !matches!(word.as_str(), "in" | "utc" | "unix" | "epoch"));
        Self(words)
    }

    /// The unit that it ends in, if that suits `key`.
    pub fn unit(&self, key: &str) -> Option<f64> {
        let units = match key {
            "memory" => MEMORY_UNITS,
            "cpu" | "gpus" => COUNT_UNITS,
            "submitted" | "started" | "ready" | "ended" | "wait" | "runtime" => TIME_UNITS,
            _ => &[],
        };
        size_of(units, self.0.last()?)
    }

    /// The unit of time that it names anywhere, as `seconds_to_start` does. One such as `min`, which is a word of its
    /// own too, counts only at the end.
    pub fn any_time_unit(&self) -> Option<f64> {
        let mut plurals = self.0.iter().filter(|word| word.ends_with('s') && !matches!(word.as_str(), "s" | "us"));
        self.unit("runtime").or_else(|| plurals.find_map(|word| time_unit(word)))
    }

    /// Whether it is a unit and nothing else.
    pub fn is_unit(&self) -> bool {
        self.0.len() == 1 && ["runtime", "memory"].iter().any(|key| self.unit(key).is_some())
    }

    /// How usual a heading it is for `key`, where 0 is the most usual. `None` if it is none.
    pub fn rank(&self, key: &str) -> Option<usize> {
        let words = &self.0[..self.0.len() - usize::from(self.unit(key).is_some())];
        if let Some((_, names)) = AMOUNTS.iter().find(|(known, _)| *known == key) {
            let stem: String = words.iter().filter(|word| place_in(FILLERS, word).is_none()).cloned().collect();
            let stem = stem.trim_start_matches("num").trim_start_matches("req").trim_end_matches("count");
            // Alone, these head the name of a node or a pod, or a list of resources.
            let is_name = matches!(stem, "pod" | "node" | "resources") && words.concat() == stem;
            let is_list = stem == "resources" && !words.iter().any(|word| word == "number");
            return place_in(names, stem).filter(|_| !is_name && !is_list);
        }
        let names = USUAL.iter().filter(|(known, _)| *known == key).flat_map(|(_, names)| names.split(' '));
        let stem = words.concat();
        names.into_iter().position(|name| name == stem)
    }

    /// The key that it may hold, going by a part of it.
    pub fn hints_at(&self) -> Option<&'static str> {
        let text = self.0.concat();
        let hints = [("gpu", "gpus"), ("cpu", "cpu"), ("core", "cpu"), ("proc", "cpu"), ("mem", "memory")];
        hints.into_iter().find(|(part, _)| text.contains(part)).map(|(_, key)| key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::Columns;

    #[test]
    fn headings_give_their_key_and_unit() {
        for (text, meaning) in [
            ("GPUs requested", Some(("gpus", None))),
            ("n_gpus", Some(("gpus", None))),
            ("nvidia.com/gpu", Some(("gpus", None))),
            ("numGPUs", Some(("gpus", None))),
            ("vCPUs", Some(("cpu", None))),
            ("CPU cores", Some(("cpu", None))),
            ("CPU (m)", Some(("cpu", Some(0.001)))),
            ("requested_number_of_processors", Some(("cpu", None))),
            ("Memory [GiB]", Some(("memory", Some(1_073_741_824.0)))),
            ("Duration (min)", Some(("runtime", Some(60.0)))),
            ("durationMs", Some(("runtime", Some(0.001)))),
            ("Run time in hours", Some(("runtime", Some(3600.0)))),
            ("Elapsed (hh:mm)", Some(("runtime", Some(60.0)))),
            ("Submit time (UTC)", Some(("submitted", None))),
            ("Team", Some(("workload", None))),
            ("gpu_hours", None),
            ("CPU %", None),
            ("gpus_per_node", None),
            ("node", None),
            ("allocated_resources", None),
            ("requested_time", None),
        ] {
            let heading = Heading::new(text);
            let key = Columns::KEYS.iter().find(|key| heading.rank(key).is_some());
            assert_eq!(key.map(|key| (*key, heading.unit(key))), meaning, "{text}");
        }
    }
}

//! A table of a cloud's instance types and their prices.

use super::headings::Heading;
use super::rows::Skip;
use super::table::{self, Column, Header, HistoryTable, TableRow, plain};
use super::{History, Input};
use crate::base::text::quoted;
use crate::doc::Error;
use std::path::Path;

const GIB: f64 = (1u64 << 30) as f64;
const NAMES: &[&str] = &["instance type", "api name", "machine type", "vm size", "name", "type", "instance"];
const PRICES: &[&str] = &["price", "cost", "on demand", "on demand price", "on demand cost", "linux on demand cost"];
const SPOT_PRICES: &[&str] = &["spot", "spot price", "spot cost", "linux spot average cost"];
/// Words that may end the heading of a price without changing what it is.
const PRICE_UNITS: [&str; 8] = ["hourly", "perhour", "hour", "hr", "h", "usd", "eur", "in"];
/// Headings that stand for a label. Any other heading with a slash after a dot is a label's own name.
const LABELS: [(&[&str], &str); 2] =
    [(&["arch", "architecture"], "kubernetes.io/arch"), (&["gpu model", "gpu product"], "nvidia.com/gpu.product")];

#[derive(Debug, PartialEq)]
pub struct InstanceType {
    pub line: u32,
    pub name: String,
    pub cpus: f64,
    pub memory_bytes: f64,
    pub gpus: f64,
    pub pods: Option<f64>,
    /// For an hour. It is sold only in the ways that have a price.
    pub price: Option<f64>,
    pub spot_price: Option<f64>,
    pub labels: Vec<(String, String)>,
}

struct Columns {
    name: Column,
    cpus: Column,
    memory: Column,
    gpus: Column,
    pods: Column,
    price: Column,
    spot_price: Column,
    labels: Vec<(String, usize)>,
    cpu_unit: f64,
    memory_unit: f64,
}

impl Columns {
    fn of(header: &Header) -> Self {
        let headings: Vec<Heading> = header.written.iter().map(|text| Heading::new(text)).collect();
        let amount = |key: &str| headings.iter().position(|heading| heading.rank(key).is_some());
        let price = |names: &[&str]| {
            header.written.iter().position(|text| names.iter().any(|name| plain(name) == price_stem(text)))
        };
        let (cpus, memory) = (amount("cpu"), amount("memory").or(header.find(&["instance memory"])));
        let unit = |column: Column, key| column.and_then(|column| headings[column].unit(key));
        let named = LABELS.iter().filter_map(|(names, label)| Some((label.to_string(), header.find(names)?)));
        let gpus = amount("gpus");
        let is_label = |&(column, text): &(usize, &String)| {
            Some(column) != gpus
                && !text.contains(' ')
                && text.split_once('/').is_some_and(|(domain, _)| domain.contains('.'))
        };
        let own =
            header.written.iter().enumerate().filter(is_label).map(|(column, text)| (text.to_lowercase(), column));
        Self {
            name: header.find(NAMES),
            pods: header.find(&["pods", "max pods"]),
            price: price(PRICES),
            spot_price: price(SPOT_PRICES),
            labels: named.chain(own).collect(),
            cpu_unit: unit(cpus, "cpu").unwrap_or(1.0),
            // Clouds write GB for what is GiB.
            memory_unit: unit(memory, "memory").map_or(GIB, |unit| match unit {
                1e9 => GIB,
                1e6 => GIB / 1024.0,
                other => other,
            }),
            cpus,
            memory,
            gpus,
        }
    }

    fn missing(&self) -> Vec<&'static str> {
        let needed = [
            ("name", self.name),
            ("cpu", self.cpus),
            ("memory", self.memory),
            ("price", self.price.or(self.spot_price)),
        ];
        needed.into_iter().filter(|(_, column)| column.is_none()).map(|(name, _)| name).collect()
    }

    fn read(&self, row: &TableRow) -> Result<InstanceType, Skip> {
        let price = |column: Column| match row.text(column).eq_ignore_ascii_case("unavailable") {
            true => Ok(None),
            false => row.value(column, "a price for an hour", |style, text| {
                let number = text.trim_end_matches("hourly").trim().trim_end_matches("USD").trim_end_matches("EUR");
                style.number(number.trim_start_matches("USD").trim_matches(['$', '€', '£', ' ', '\u{a0}']))
            }),
        };
        let count = |column: Column| {
            row.value(column, "a number", |style, text| style.number(text.trim_end_matches("vCPUs").trim()))
        };
        let cpus = count(self.cpus)
            .map(|cpus| cpus.map(|cpus| cpus * self.cpu_unit))
            .or_else(|_| row.amount(self.cpus, 1.0))?;
        let in_gigabytes = |style: &super::cells::Style, text: &str| {
            style.number(text.trim_end_matches("GiB").trim_end_matches("GB").trim())
        };
        let memory = match row.text(self.memory).ends_with("GB") || row.text(self.memory).ends_with("GiB") {
            true => row.value(self.memory, "an amount of memory", in_gigabytes)?.map(|amount| amount * GIB),
            false => row.amount(self.memory, self.memory_unit)?,
        };
        let label = |(label, column): &(String, usize)| {
            let value = match &*row.text(Some(*column)) {
                "x86_64" => "amd64".into(),
                "aarch64" => "arm64".into(),
                other => other.to_string(),
            };
            (!row.is_blank(Some(*column))).then(|| (label.clone(), value))
        };
        let lacks = |what: &str| Skip::bad(format!("this type has no {what}"), "");
        let found = InstanceType {
            line: row.line,
            name: Some(row.text(self.name).to_string()).filter(|name| !name.is_empty()).ok_or_else(|| lacks("name"))?,
            cpus: cpus.filter(|&cpus| cpus > 0.0).ok_or_else(|| lacks("CPUs"))?,
            memory_bytes: memory.filter(|&bytes| bytes > 0.0).ok_or_else(|| lacks("memory"))?,
            gpus: count(self.gpus)?.unwrap_or(0.0),
            pods: count(self.pods)?,
            price: price(self.price)?,
            spot_price: price(self.spot_price)?,
            labels: self.labels.iter().filter_map(label).collect(),
        };
        match found {
            _ if found.memory_bytes > 65_536.0 * GIB || found.memory_bytes > 256.0 * GIB * found.cpus => {
                Err(Skip::bad(
                    "no machine has this much memory; bare numbers are GiB, unless the heading names a unit, as in `memory (MiB)`",
                    "",
                ))
            }
            _ if found.cpus > 1e5 => Err(Skip::bad("no machine has this many CPUs", "")),
            _ if found.gpus < 0.0 || found.gpus.fract() != 0.0 => Err(Skip::bad("the GPUs are no whole number", "")),
            _ if [found.price, found.spot_price].iter().flatten().any(|&price| price < 0.0) => {
                Err(Skip::bad("a price is negative", ""))
            }
            found => Ok(found),
        }
    }
}

/// A heading without its currency and its "per hour".
fn price_stem(heading: &str) -> String {
    let mut stem = plain(heading);
    while let Some(shorter) = PRICE_UNITS.iter().find_map(|unit| stem.strip_suffix(unit)).map(str::len) {
        stem.truncate(shorter);
    }
    stem.trim_start_matches("hourly").into()
}

/// Whether a file is such a table. One that also says when jobs were submitted is a history with their costs.
pub fn lists_instance_types(path: &Path) -> bool {
    let is_table =
        path.extension().is_some_and(|suffix| ["csv", "tsv"].iter().any(|known| suffix.eq_ignore_ascii_case(known)));
    let lists_them = |found: &table::HeaderCandidate| {
        Columns::of(&found.header).missing().is_empty() && !super::formats::csv::claims(&found.header)
    };
    is_table
        && Input::open(path)
            .is_ok_and(|input| table::candidates(&String::from_utf8_lossy(&input.head), None).iter().any(lists_them))
}

/// A row that cannot be read is an error, since the type that is left out may be the cheapest.
pub fn instance_types(path: &Path) -> Result<Vec<InstanceType>, Error> {
    let input = Input::open(path)?;
    let (file, candidates) = (input.name.clone(), table::candidates(&String::from_utf8_lossy(&input.head), None));
    let best = candidates
        .iter()
        .map(|found| (found, Columns::of(&found.header)))
        .min_by_key(|(_, columns)| columns.missing().len());
    let Some((found, columns)) = best else {
        return Err(Error::at(
            &file,
            0,
            "is no table; give it the columns name, cpu, memory and price, and a row for each type",
        ));
    };
    if !columns.missing().is_empty() {
        let missing = columns.missing().join(", ");
        return Err(Error::at(
            &file,
            0,
            format!("has no column for {missing}; head the columns name, cpu, memory and price"),
        ));
    }
    let (mut table, mut types) = (HistoryTable::new(input, found)?, Vec::<InstanceType>::new());
    table.go_by(
        &[columns.cpus, columns.memory, columns.price, columns.spot_price].into_iter().flatten().collect::<Vec<_>>(),
    );
    let mut history = History::default();
    history.file.clone_from(&file);
    table.each(&mut history, |row, _| columns.read(row).map(|found| types.push(found)))?;
    if let Some(dropped) = history.rows.dropped.iter().find(|dropped| dropped.bad) {
        return Err(Error::at(&file, dropped.first_line, format!("this row cannot be used: {}", dropped.cause())));
    }
    let mut names = rustc_hash::FxHashSet::default();
    if let Some(again) = types.iter().find(|found| !names.insert(&found.name)) {
        return Err(Error::at(
            &file,
            again.line,
            format!("{} has an earlier row too; keep the row of one region", quoted(&again.name)),
        ));
    }
    types.retain(|found| found.price.or(found.spot_price).is_some());
    if types.is_empty() { Err(Error::at(&file, 0, "holds no instance type with a price")) } else { Ok(types) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<InstanceType>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), text).unwrap();
        instance_types(file.path()).map_err(|error| error.to_string())
    }

    #[test]
    fn tables_as_people_save_them_give_the_same_type() {
        for text in [
            "name,cpu,memory,gpus,price,spot price\ng5.xlarge,4,16Gi,1,1.25,0.5\n",
            "Prices of July\n\nInstance type;vCPUs;Memory (GiB);GPU;On-demand (USD/h);Spot (USD/h)\r\ng5.xlarge;4;16;1;1,25;0,5\r\n",
            "API Name,Instance Memory,vCPUs,GPUs,On Demand,Spot\ng5.xlarge,16.0 GiB,4 vCPUs,1,$1.25 hourly,$0.50 hourly\n",
            "type\tcores\tmemory_mib\tnvidia.com/gpu\tcostPerHour\tspotCostPerHour\ng5.xlarge\t4\t16384\t1\t1.25\t0.5\nold\t1\t1024\t\t\t\n",
        ] {
            let [found] = &read(text).unwrap()[..] else { panic!("{text}") };
            let figures =
                (&*found.name, found.cpus, found.memory_bytes / GIB, found.gpus, found.price, found.spot_price);
            assert_eq!(
                (figures, found.labels.len()),
                (("g5.xlarge", 4.0, 16.0, 1.0, Some(1.25), Some(0.5)), 0),
                "{text}"
            );
        }
    }

    #[test]
    fn doubt_is_refused_with_its_line() {
        for (text, words) in [
            ("name,cpu,memory\na,1,1\n", "has no column for price"),
            ("name,cpu,memory,price per month\na,1,1,70\n", "has no column for price"),
            ("name,cpu,memory,price\na,1,1,1\nb,2,2,ask us\n", ":3: this row cannot be used"),
            ("name,cpu,memory,price\na,2,8192,1\n", ":2: this row cannot be used: no machine has"),
            ("name,cpu,memory,price\na,1,1,1\na,1,1,2\n", ":3: `a` has an earlier row"),
        ] {
            assert!(read(text).unwrap_err().contains(words), "{text}");
        }
    }
}

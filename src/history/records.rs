//! Streams what is not a table: the lines of a text, and the objects of a JSON array.

use super::cells::{Unclear, is_blank};
use super::dates;
use super::log::History;
use super::rows::Skip;
use crate::base::text::quoted;
use crate::doc::Error;
use serde::de::{self, Deserialize, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use std::io::{BufRead, BufReader, Read};

/// Far longer than any row of a format that is read by lines.
const LONGEST_LINE: u64 = 1 << 20;

/// Hands each line that holds anything to `read`, with its number.
pub fn each_line(
    mut stream: impl BufRead,
    file: &str,
    mut read: impl FnMut(u32, &str) -> Result<(), Error>,
) -> Result<(), Error> {
    let (mut bytes, mut number) = (Vec::new(), 0u32);
    let start = stream.fill_buf().map_err(|error| Error::unreadable(file, error))?;
    let end = if start.contains(&b'\r') && !start.contains(&b'\n') { b'\r' } else { b'\n' };
    while stream.by_ref().take(LONGEST_LINE).read_until(end, &mut bytes).map_err(|e| Error::unreadable(file, e))? > 0 {
        number = number.saturating_add(1);
        if !bytes.trim_ascii().is_empty() {
            match str::from_utf8(bytes.trim_ascii()) {
                Ok(line) => read(number, line)?,
                Err(_) => read(number, &String::from_utf8_lossy(bytes.trim_ascii()))?,
            }
        }
        bytes.clear();
    }
    Ok(())
}

/// Whether the text starts as JSON and has all these keys.
pub fn is_json_with(head: &str, keys: &[&str]) -> bool {
    let has = |key: &&str| head.contains(&format!("\"{key}\""));
    head.trim_start().starts_with(['[', '{']) && !has(&"apiVersion") && keys.iter().all(has)
}

/// Hands each object of an array, or of a file with an object a line, to `keep`, and counts it.
pub fn each_object(
    stream: impl Read,
    history: &mut History,
    mut keep: impl FnMut(&Json, &mut History) -> Result<(), Skip>,
) -> Result<(), Error> {
    let (file, mut refusal) = (history.file.clone(), None);
    let mut take = |object: Json| {
        let result = keep(&object, history);
        refusal = history.rows.count(&file, history.rows.read as u32 + 1, result).err();
        refusal.is_none()
    };
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(stream));
    let result = loop {
        match Objects(&mut take).deserialize(&mut json) {
            Ok(()) if json.end().is_err() => {}
            result => break result,
        }
    };
    result.map_err(|error| {
        refusal.unwrap_or_else(|| match error.is_io() {
            true => Error::unreadable(&file, error),
            false => Error::at(&file, error.line() as u32, format!("not valid JSON: {error}")),
        })
    })
}

struct Objects<'a>(&'a mut dyn FnMut(Json) -> bool);

impl<'de> DeserializeSeed<'de> for Objects<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Objects<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object or an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Objects(&mut *self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        let object = Json::deserialize(de::value::MapAccessDeserializer::new(map))?;
        if self.0(object) { Ok(()) } else { Err(de::Error::custom("refused")) }
    }
}

/// The date under `key`, unless there is none.
pub fn date(object: &Json, key: &'static str) -> Result<Option<f64>, Skip> {
    match &object[key] {
        Json::Number(number) => Ok(number.as_f64().map(dates::from_number)),
        value => date_in(value.as_str(), key),
    }
}

pub fn date_in(text: Option<&str>, key: &str) -> Result<Option<f64>, Skip> {
    let Some(text) = text.map(str::trim).filter(|text| !is_blank(text)) else { return Ok(None) };
    dates::parse(text, None).map(Some).map_err(|unclear| match unclear {
        Unclear::Ambiguous(why) => Skip::Fatal(format!("{} {why}", quoted(text))),
        _ => Skip::bad(format!("`{key}` is not a date and time"), quoted(text)),
    })
}

//! Hands the tokens of the JSON parser to the builder.

use super::builder::Builder;
use super::node::{Node, Place, Value};
use super::problem::Error;
use std::io::Read;
use struson::reader::{JsonReader, JsonStreamReader, ReaderError, ReaderSettings, ValueType};

pub enum JsonFailure {
    /// The text may still be YAML.
    NotJson(Error),
    Refused(Error),
}

/// One object or array, or several in a row as `jq` and `kubectl --watch` write them.
pub fn parse(input: impl Read, builder: &mut Builder) -> Result<(), JsonFailure> {
    let settings = ReaderSettings {
        allow_multiple_top_level: true,
        track_path: false,
        // The builder limits the nesting, and numbers stay text.
        max_nesting_depth: None,
        restrict_number_values: false,
        ..ReaderSettings::default()
    };
    let mut parser = JsonParser { reader: JsonStreamReader::new_custom(input, settings), builder };
    parser.documents().map_err(|stop| {
        let not_json = |why: &dyn std::fmt::Display| {
            JsonFailure::NotJson(parser.builder.refusal(parser.place().line, format!("not valid JSON: {why}")))
        };
        match stop {
            Stop::Builder(error) => JsonFailure::Refused(error),
            Stop::Reader(ReaderError::IoError { error, .. }) => JsonFailure::Refused(parser.builder.unreadable(error)),
            Stop::Reader(ReaderError::SyntaxError(error)) => not_json(&in_words(&error.kind.to_string())),
            Stop::Reader(_) | Stop::BareValue => not_json(&"an object or an array should start here"),
        }
    })
}

/// `MissingComma` as `missing comma`.
fn in_words(name: &str) -> String {
    let spaced = name.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain(c.to_lowercase()));
    spaced.skip(1).collect()
}

enum Stop {
    Reader(ReaderError),
    Builder(Error),
    BareValue,
}

impl From<ReaderError> for Stop {
    fn from(error: ReaderError) -> Self {
        Self::Reader(error)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Builder(error)
    }
}

struct JsonParser<'b, 's, R: Read> {
    reader: JsonStreamReader<R>,
    builder: &'b mut Builder<'s>,
}

impl<R: Read> JsonParser<'_, '_, R> {
    /// Of the token that was last looked at.
    fn place(&self) -> Place {
        let position = self.reader.current_position(false).line_pos;
        let (line, column) = position.map_or((0, 0), |position| (position.line + 1, position.column));
        self.builder.place(line as u32, column as u32)
    }

    fn documents(&mut self) -> Result<(), Stop> {
        loop {
            if !matches!(self.reader.peek()?, ValueType::Object | ValueType::Array) {
                return Err(Stop::BareValue);
            }
            self.value()?;
            if !self.reader.has_next()? {
                return Ok(());
            }
        }
    }

    fn value(&mut self) -> Result<(), Stop> {
        let form = self.reader.peek()?;
        let place = self.place();
        let value = match form {
            ValueType::Object => return self.object(place),
            ValueType::Array => return self.array(place),
            ValueType::String => Value::Quoted(self.builder.text(self.reader.next_str()?)),
            ValueType::Number => Value::Plain(self.builder.text(self.reader.next_number_as_str()?)),
            ValueType::Boolean => {
                Value::Plain(self.builder.text(if self.reader.next_bool()? { "true" } else { "false" }))
            }
            ValueType::Null => self.reader.next_null().map(|()| Value::Null)?,
        };
        Ok(self.builder.scalar(Node { value, place }, 0)?)
    }

    fn object(&mut self, place: Place) -> Result<(), Stop> {
        self.builder.start_map(place, 0)?;
        self.reader.begin_object()?;
        while self.reader.has_next()? {
            let place = self.place();
            let key = Value::Quoted(self.builder.text(self.reader.next_name()?));
            self.builder.scalar(Node { value: key, place }, 0)?;
            self.value()?;
        }
        self.reader.end_object()?;
        Ok(self.builder.end()?)
    }

    fn array(&mut self, place: Place) -> Result<(), Stop> {
        self.builder.start_list(place, 0)?;
        self.reader.begin_array()?;
        while self.reader.has_next()? {
            self.value()?;
        }
        self.reader.end_array()?;
        Ok(self.builder.end()?)
    }
}

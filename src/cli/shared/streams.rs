//! Standard output for results, and standard error for everything else.

use crate::base::text::printable;
use crate::doc::{Error, Warning};
use std::io::{self, BufWriter, Write};

/// Whether results may be coloured: on a terminal, unless `NO_COLOR` is set.
pub fn colour() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// Writes the text as it is. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<(), Error> {
    print_with(|out| out.write_all(text.as_bytes()))
}

/// Like [`print`], for output that is written piece by piece.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::at("standard output", 0, format!("cannot be written: {error}")))
        }
        _ => Ok(()),
    }
}

/// A line on standard error.
pub fn note(text: &str) {
    // With standard error closed there is nobody left to tell.
    let _ = io::stderr().write_all((printable(text) + "\n").as_bytes());
}

pub fn warn(warnings: &[Warning]) {
    for warning in warnings {
        note(&format!("warning[{}]: {}", warning.code, warning.message));
    }
}

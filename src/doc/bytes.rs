//! From a file as it was saved to UTF-8 text: gzip, UTF-16 and byte-order marks. Every reader starts here.

use super::problem::Error;
use crate::base::limits::{EXPANSION, FILE_BYTES, TEXT_BYTES};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// What messages call `path`; `-` is standard input.
pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// Streams a file, or standard input for `-`, as UTF-8 without a byte-order mark.
pub fn open(path: &Path) -> Result<Box<dyn BufRead>, Error> {
    let refuse = |error: io::Error| Error::unreadable(name_of(path), error);
    if path == Path::new("-") {
        return decode(io::stdin()).map_err(refuse);
    }
    let file = std::fs::File::open(path).map_err(refuse)?;
    if file.metadata().map_err(refuse)?.len() > FILE_BYTES.get() {
        return Err(refuse(io::Error::other(format!("it holds {}", FILE_BYTES.refusal()))));
    }
    decode(file).map_err(refuse)
}

/// The whole of a stream from [`open`].
pub fn read_all(stream: impl Read, name: &str) -> Result<String, Error> {
    let mut text = String::new();
    let length = stream.take(TEXT_BYTES.get() + 1).read_to_string(&mut text);
    if text.len() as u64 > TEXT_BYTES.get() {
        return Err(Error::unreadable(name, format!("it holds {}", TEXT_BYTES.refusal())));
    }
    length.map(|_| text).map_err(|error| Error::unreadable(name, error))
}

pub fn read_text(path: &Path) -> Result<String, Error> {
    read_all(open(path)?, &name_of(path))
}

/// Undoes gzip, whatever the file is called, and refuses what is not text. Text is UTF-8, unless a byte-order mark
/// says otherwise. Bytes that are not valid are replaced, as they occur in comments.
pub fn decode(raw: impl Read + 'static) -> io::Result<Box<dyn BufRead>> {
    let stored = Arc::new(AtomicU64::new(0));
    let (head, mut stream) = peek(Counted { inner: raw, count: stored.clone() })?;
    if head.starts_with(&[0x1f, 0x8b]) {
        stream = Box::new(flate2::read::MultiGzDecoder::new(stream));
    }
    let bounded = Bounded { inner: stream, read: 0, stored, most: FILE_BYTES.get(), expansion: EXPANSION.get() };
    let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bounded);
    let (head, stream) = peek(text)?;
    if head.starts_with(b"PK\x03\x04") {
        return Err(io::Error::other("it is a zip archive or a workbook; unpack it or save it as CSV"));
    }
    if head.contains(&0) {
        return Err(io::Error::other(
            "it is not text, or is UTF-16 without a byte-order mark; give YAML, JSON or CSV in UTF-8, plain or gzipped",
        ));
    }
    Ok(Box::new(BufReader::with_capacity(1 << 16, stream)))
}

/// The first bytes of a stream, and the stream from its start.
fn peek(mut stream: impl Read + 'static) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut head = Vec::new();
    stream.by_ref().take(512).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

struct Counted<R> {
    inner: R,
    count: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.count.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

/// Stops at the limit on size, and early if the data expands as only a decompression bomb does.
struct Bounded<R> {
    inner: R,
    read: u64,
    stored: Arc<AtomicU64>,
    most: u64,
    expansion: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.read += count as u64;
        if self.read > self.most {
            return Err(io::Error::other(format!("it holds {}", FILE_BYTES.refusal())));
        }
        if self.read > 64 << 20 && self.read / self.expansion > self.stored.load(Ordering::Relaxed) {
            return Err(io::Error::other(format!("it unpacks to {}", EXPANSION.refusal())));
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    fn decoded(bytes: Vec<u8>) -> Result<String, String> {
        read_all(decode(Cursor::new(bytes)).map_err(|e| e.to_string())?, "f").map_err(|e| e.to_string())
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let text = "a: ".to_string() + &"🙂".repeat(40_000);
        let marked = format!("\u{feff}{text}");
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [marked.clone().into_bytes(), gzip(&little), little, big] {
            assert!(decoded(bytes).unwrap() == text);
        }
    }

    #[test]
    fn an_encoding_is_not_guessed() {
        let unmarked = "a: 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(decoded(unmarked).unwrap_err().contains("UTF-16 without a byte-order mark"));
        assert_eq!(decoded(b"a: 1 # Z\xfcrich".to_vec()).unwrap(), "a: 1 # Z\u{fffd}rich");
    }

    #[test]
    fn a_decompression_bomb_is_refused_early() {
        let bomb = gzip(&vec![b' '; 1 << 22]).repeat(2000);
        assert!(decoded(bomb).unwrap_err().contains("REQUEUE_SIM_MAX_EXPANSION"));
    }
}

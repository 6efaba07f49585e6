//! From a file as it was saved to UTF-8 text: gzip, UTF-16 and byte-order marks. Every reader starts here.

use super::problem::Error;
use crate::base::limits::{EXPANSION, FILE_BYTES};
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
    let refuse = |error: io::Error| Error::at(name_of(path), 0, format!("cannot be read: {error}"));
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
pub fn read_all(mut stream: impl Read, name: &str) -> Result<String, Error> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).map_err(|error| Error::at(name, 0, format!("cannot be read: {error}")))?;
    Ok(text_of(bytes))
}

/// Bytes that are not UTF-8 are replaced, as they occur in comments.
pub fn text_of(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

pub fn read_text(path: &Path) -> Result<String, Error> {
    read_all(open(path)?, &name_of(path))
}

/// Undoes gzip and UTF-16, whatever the file is called, and refuses what is not text.
pub fn decode(raw: impl Read + 'static) -> io::Result<Box<dyn BufRead>> {
    let stored = Arc::new(AtomicU64::new(0));
    let (head, mut stream) = peek(Counted { inner: raw, count: stored.clone() })?;
    if head.starts_with(&[0x1f, 0x8b]) {
        stream = Box::new(flate2::read::MultiGzDecoder::new(stream));
    }
    let bounded = Bounded { inner: stream, read: 0, stored, most: FILE_BYTES.get(), expansion: EXPANSION.get() };
    let (head, mut stream) = peek(bounded)?;
    let (mark, big_endian) = match head[..] {
        [0xef, 0xbb, 0xbf, ..] => (3, None),
        [0xff, 0xfe, ..] => (2, Some(false)),
        [0xfe, 0xff, ..] => (2, Some(true)),
        [1..=255, 0, 1..=255, 0, ..] => (0, Some(false)),
        [0, 1..=255, 0, 1..=255, ..] => (0, Some(true)),
        [b'P', b'K', 3, 4, ..] => {
            return Err(io::Error::other("it is a zip archive or a workbook; unpack it or save it as CSV"));
        }
        _ => (0, None),
    };
    stream.read_exact(&mut [0; 3][..mark])?;
    match big_endian {
        Some(big_endian) => stream = Box::new(Utf16 { inner: stream, big_endian, ready: Cursor::default() }),
        None if head.contains(&0) => {
            return Err(io::Error::other("it is not text; give YAML, JSON or CSV, plain or gzipped"));
        }
        None => {}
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

struct Utf16<R> {
    inner: R,
    big_endian: bool,
    ready: Cursor<String>,
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.fill_buf()?.is_empty() {
            let unit = if self.big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
            let mut bytes = Vec::new();
            self.inner.by_ref().take(1 << 16).read_to_end(&mut bytes)?;
            if bytes.last_chunk().is_some_and(|&last| (0xd800..0xdc00).contains(&unit(last))) {
                self.inner.by_ref().take(2).read_to_end(&mut bytes)?;
            }
            let units: Vec<u16> = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
            self.ready = Cursor::new(String::from_utf16_lossy(&units));
        }
        self.ready.read(buffer)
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
        let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [marked.clone().into_bytes(), gzip(&little), little, big] {
            assert!(decoded(bytes).unwrap() == text);
        }
    }

    #[test]
    fn a_decompression_bomb_is_refused_early() {
        let bomb = gzip(&vec![b' '; 1 << 22]).repeat(2000);
        assert!(decoded(bomb).unwrap_err().contains("REQUEUE_SIM_MAX_EXPANSION"));
    }
}

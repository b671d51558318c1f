//! From a file as it was saved to UTF-8. Nothing is replaced: what cannot be decoded is an error.

use std::io::{self, BufReader, Read};

pub type Utf8 = Box<dyn Iterator<Item = io::Result<u8>>>;

type ByteOrder = fn([u8; 2]) -> u16;

/// JSON begins with ASCII, so UTF-16 shows itself by a zero byte even with no byte-order mark.
pub fn decode(mut input: impl Read + 'static) -> io::Result<Utf8> {
    let mut start = Vec::new();
    input.by_ref().take(4).read_to_end(&mut start)?;
    let (mark, unit): (_, Option<ByteOrder>) = match start[..] {
        [0xFF, 0xFE, 0, 0] | [0, 0, ..] | [_, 0, 0, 0] => return Err(invalid("this is UTF-32; save it as UTF-8")),
        [0xEF, 0xBB, 0xBF, ..] => (3, None),
        [0xFF, 0xFE, ..] => (2, Some(u16::from_le_bytes)),
        [0xFE, 0xFF, ..] => (2, Some(u16::from_be_bytes)),
        [_, 0, ..] => (0, Some(u16::from_le_bytes)),
        [0, _, ..] => (0, Some(u16::from_be_bytes)),
        _ => (0, None),
    };
    let bytes = BufReader::new(io::Cursor::new(start.split_off(mark)).chain(input)).bytes();
    Ok(match unit {
        None => Box::new(bytes),
        Some(unit) => Box::new(from_utf16(bytes, unit)),
    })
}

fn from_utf16(
    mut bytes: impl Iterator<Item = io::Result<u8>>,
    unit: ByteOrder,
) -> impl Iterator<Item = io::Result<u8>> {
    let broken = || invalid("the UTF-16 is broken; save the file again, as UTF-8");
    let mut next_unit = move || -> io::Result<Option<u16>> {
        let Some(first) = bytes.next().transpose()? else { return Ok(None) };
        Ok(Some(unit([first, bytes.next().ok_or_else(broken)??])))
    };
    let mut next_char = move || -> io::Result<Option<char>> {
        let Some(first) = next_unit()? else { return Ok(None) };
        let second = if char::from_u32(first.into()).is_none() { next_unit()? } else { None };
        char::decode_utf16([first].into_iter().chain(second)).next().transpose().map_err(|_| broken())
    };
    let (mut encoded, mut unread) = ([0; 4], 0..0);
    std::iter::from_fn(move || {
        if unread.is_empty() {
            match next_char().transpose()? {
                Ok(c) => unread = 0..c.encode_utf8(&mut encoded).len(),
                Err(error) => return Some(Err(error)),
            }
        }
        unread.next().map(|index| Ok(encoded[index]))
    })
}

fn invalid(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

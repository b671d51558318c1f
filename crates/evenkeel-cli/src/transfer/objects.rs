//! Cutting a text into its JSON objects, whether they come one a line, spread over lines, or in one array.

use anyhow::{Result, bail, ensure};

use super::encoding::Utf8;

/// A value of 1 MiB with every byte escaped, and room to spare.
const LONGEST_OBJECT: usize = 8 << 20;

pub struct Objects {
    text: Utf8,
    place: Place,
    line: u64,
    was_return: bool,
    /// Where the last object began, or where the last error was found.
    pub start_line: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    Lines,
    InArray,
    AfterArray,
}

/// Follows whether a JSON text is inside a string.
#[derive(Default)]
pub struct Strings {
    is_inside: bool,
    is_escaped: bool,
}

impl Strings {
    /// Whether this byte is part of a string.
    pub fn holds(&mut self, byte: u8) -> bool {
        let was_inside = self.is_inside;
        self.is_inside ^= byte == b'"' && !self.is_escaped;
        self.is_escaped = was_inside && byte == b'\\' && !self.is_escaped;
        was_inside || self.is_inside
    }
}

impl Objects {
    pub fn new(text: Utf8) -> Self {
        Self { text, place: Place::Start, line: 1, was_return: false, start_line: 1 }
    }

    pub fn next(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            self.start_line = self.line;
            self.place = match (self.byte()?, self.place) {
                (None, Place::InArray) => bail!("the file ends inside its array; check that it is whole"),
                (None, _) => return Ok(None),
                (Some(b' ' | b'\t' | b'\r' | b'\n'), place) | (Some(b','), place @ (Place::InArray | Place::Lines)) => {
                    place
                }
                // Files that were joined together keep their byte-order marks.
                (Some(0xEF), place) if (self.byte()?, self.byte()?) == (Some(0xBB), Some(0xBF)) => place,
                (Some(b'['), Place::Start) => Place::InArray,
                (Some(b']'), Place::InArray) => Place::AfterArray,
                (Some(_), Place::AfterArray) => {
                    bail!("there is more after the array; keep one array, or one object a line")
                }
                (Some(b'{'), place) => {
                    self.place = if place == Place::Start { Place::Lines } else { place };
                    return self.rest_of_object().map(Some);
                }
                _ => bail!(r#"this is not a JSON object; write each entry as {{"key": "…", "value": "…"}}"#),
            };
        }
    }

    /// An object that breaks off is returned as far as it goes, for the JSON parser to say what is wrong.
    fn rest_of_object(&mut self) -> Result<Vec<u8>> {
        let (mut object, mut depth, mut strings) = (vec![b'{'], 1, Strings::default());
        while depth > 0
            && let Some(byte) = self.byte()?
        {
            ensure!(
                object.len() < LONGEST_OBJECT,
                "the entry has no end, or its value is past the limit of 1 MiB; if this is one object of many keys, give --format etcd or --format json"
            );
            object.push(byte);
            match (strings.holds(byte), byte) {
                (false, b'{') => depth += 1,
                (false, b'}') => depth -= 1,
                (true, b'\r' | b'\n') => break,
                _ => {}
            }
        }
        Ok(object)
    }

    fn byte(&mut self) -> Result<Option<u8>> {
        let byte = self.text.next().transpose()?;
        self.line += u64::from(byte == Some(b'\r') || byte == Some(b'\n') && !self.was_return);
        self.was_return = byte == Some(b'\r');
        Ok(byte)
    }
}

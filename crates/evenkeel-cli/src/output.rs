//! Standard output, for people or as JSON. Nothing here panics on a closed pipe, as `println!` does.

use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, Stdout, Write};

use serde::Serialize;

pub struct Output {
    pub is_json: bool,
    pub stream: BufWriter<Stdout>,
}

impl Output {
    pub fn new(is_json: bool) -> Self {
        Self { is_json, stream: BufWriter::new(io::stdout()) }
    }

    /// Prints one line, in whichever form was asked for.
    pub fn line(&mut self, text: impl Display, json: &impl Serialize) -> io::Result<()> {
        if self.is_json { self.json(json) } else { write!(self.stream, "{text}") }?;
        self.bytes(b"\n")
    }

    /// Says on standard error what a command that succeeded has to add, so that scripts which read its output go on.
    pub fn note(&self, text: impl Display, json: &serde_json::Value) {
        let _ = if self.is_json { writeln!(io::stderr(), "{json}") } else { writeln!(io::stderr(), "{text}") };
    }

    pub fn warn(&self, text: &str) {
        self.note(format_args!("warning: {text}"), &serde_json::json!({ "warning": text }));
    }

    /// Prints bytes as they are, and sends on all that came before them.
    pub fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.write_all(bytes)?;
        self.stream.flush()
    }

    pub fn json(&mut self, json: &impl Serialize) -> io::Result<()> {
        Ok(serde_json::to_writer(&mut self.stream, json)?)
    }
}

/// A count with its noun.
pub fn entries(count: u64) -> String {
    format!("{count} {}", if count == 1 { "entry" } else { "entries" })
}

/// Users' bytes as one line of text that cannot steer a terminal.
pub struct Escaped<'a> {
    bytes: &'a [u8],
    doubles_backslashes: bool,
}

impl<'a> Escaped<'a> {
    /// A key or a value, in a form that tells any two apart.
    pub fn data(bytes: &'a [u8]) -> Self {
        Self { bytes, doubles_backslashes: true }
    }

    /// Text that may hold escapes already.
    pub fn message(text: &'a str) -> Self {
        Self { bytes: text.as_bytes(), doubles_backslashes: false }
    }
}

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.bytes.utf8_chunks() {
            for c in chunk.valid().chars() {
                let breaks_or_reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
                match c {
                    '\\' if self.doubles_backslashes => f.write_str(r"\\"),
                    '\n' | '\r' | '\t' => c.escape_default().fmt(f),
                    // This spelling is JSON's too, so a JSON message stays valid.
                    _ if c.is_control() || breaks_or_reorders => write!(f, "\\u{:04x}", u32::from(c)),
                    _ => f.write_char(c),
                }?;
            }
            chunk.invalid().iter().try_for_each(|byte| write!(f, "\\x{byte:02x}"))?;
        }
        Ok(())
    }
}

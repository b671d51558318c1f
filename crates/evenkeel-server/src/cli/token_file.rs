//! A token that is kept in a file.

use std::path::Path;

use crate::Result;
use crate::access::Token;
use crate::wire::Problem;

pub fn read_token(path: &Path) -> Result<Token> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Problem::invalid(format!("cannot use the token file {path:?}: {cause}; put one long random word in it"))
    };
    let limited = std::fs::File::open(path).map(|file| std::io::Read::take(file, Token::MOST_BYTES as u64 + 1));
    let text = limited.and_then(std::io::read_to_string).map_err(|cause| refuse(&cause))?;
    // Trimming a file that was read only in part could pass off the start of a token as the whole.
    let token = if text.len() > Token::MOST_BYTES { &text } else { text.trim_start_matches('\u{feff}').trim() };
    Token::new(token).map_err(|cause| refuse(&cause))
}

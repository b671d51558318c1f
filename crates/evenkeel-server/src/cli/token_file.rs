//! Tokens that are kept in files.

use std::path::Path;
use std::sync::Arc;

use crate::Result;
use crate::access::{Caller, NamedToken, Token};
use crate::wire::Problem;

pub fn read_named_tokens(path: &Path) -> Result<Vec<Arc<Caller>>> {
    let text = std::fs::read_to_string(path).map_err(|cause| format!("{cause}; it must be a UTF-8 file"));
    text.and_then(|text| NamedToken::all_in(&text))
        .map_err(|cause| Problem::invalid(format!("cannot use the tokens in {path:?}: {cause}")))
}

pub fn read_token(path: &Path) -> Result<Token> {
    Token::new(&read_token_text(path)?).map_err(Problem::invalid)
}

pub fn read_token_text(path: &Path) -> Result<String> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Problem::invalid(format!("cannot use the token file {path:?}: {cause}; put one long random word in it"))
    };
    let limited = std::fs::File::open(path).map(|file| std::io::Read::take(file, Token::MOST_BYTES as u64 + 1));
    let text = limited.and_then(std::io::read_to_string).map_err(|cause| refuse(&cause))?;
    // Trimming a file that was read only in part could pass off the start of a token as the whole.
    let token = if text.len() > Token::MOST_BYTES { &text } else { text.trim_start_matches('\u{feff}').trim() };
    Token::new(token).map(|_| token.to_owned()).map_err(|cause| refuse(&cause))
}

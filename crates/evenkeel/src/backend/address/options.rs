//! Sorting another client's options into those that Evenkeel reads, passes over and refuses.

use std::collections::BTreeMap;

use super::malformed;
use crate::model::{Error, Result, quoted};

/// The options that one family of clients has. Each text is a list of names, with spaces between, in any case.
pub(in crate::backend) struct Vocabulary {
    /// The name by which the code asks for an option, and then its other spellings.
    pub(in crate::backend) read: &'static [&'static str],
    /// These cannot matter to Evenkeel's own connections.
    pub(in crate::backend) harmless: &'static str,
    /// To pass over these would weaken security, or lead to another server. Each list has its remedy.
    pub(in crate::backend) unsupported: &'static [(&'static str, &'static str)],
}

const COMMON: Vocabulary = Vocabulary {
    read: &["user", "password", "password_file", "password_env", "connect_timeout"],
    harmless: "",
    unsupported: &[],
};

/// Empty, these mean the same as absent. Any other could be a demand for TLS from a variable that was not set.
const MAY_BE_BLANK: &str = "user host hostaddr port dbname options application_name search_path";

/// Values by name. It has no `Debug`, since one may be a password.
#[derive(Default)]
pub(in crate::backend) struct Options(BTreeMap<&'static str, String>);

impl Options {
    /// A name that no vocabulary has is refused, since it may be a misspelt demand for TLS.
    pub(in crate::backend) fn read(pairs: Vec<(String, String)>, vocabularies: &[&Vocabulary]) -> Result<Self> {
        let vocabularies = [&[&COMMON], vocabularies].concat();
        let mut options = Self::default();
        for (index, (name, value)) in pairs.iter().enumerate() {
            let mut read = vocabularies.iter().flat_map(|it| it.read);
            let mut unsupported = vocabularies.iter().flat_map(|it| it.unsupported);
            if let Some(spellings) = read.find(|spellings| has(spellings, name)) {
                options.add(first(spellings), value)?;
            } else if let Some((_, remedy)) = unsupported.find(|(names, _)| has(names, name)) {
                return Err(Self::unsupported(name, remedy));
            } else if !vocabularies.iter().any(|it| has(it.harmless, name)) {
                // An unescaped character in a password would make a part of it look like an option.
                let is_suspect = pairs[..index].iter().any(|(name, _)| name.to_lowercase().contains("passw"))
                    || pairs[index..].iter().any(|(name, value)| name.contains('@') || value.contains('@'));
                return Err(unknown(name, is_suspect, &vocabularies));
            }
        }
        Ok(options)
    }

    pub(in crate::backend) fn unsupported(option: &str, remedy: &str) -> Error {
        Error::invalid(format!("Evenkeel cannot honour the store's option {option}; {remedy}"))
    }

    pub(in crate::backend) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// What the option's value means. Each of `meanings` has a list of spellings.
    pub(in crate::backend) fn choice<T: Copy>(&self, name: &str, meanings: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let found = meanings.iter().find(|(spellings, _)| has(spellings, value)).ok_or_else(|| {
            let values: Vec<_> = meanings.iter().map(|(spellings, _)| first(spellings)).collect();
            malformed(&format!("the option {name} is not one of {}", values.join(", ")))
        });
        Ok(Some(found?.1))
    }

    pub(in crate::backend) fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.choice(name, &[("true yes on 1", true), ("false no off 0", false)])
    }

    pub(in crate::backend) fn set(&mut self, name: &'static str, value: impl Into<String>) {
        self.0.insert(name, value.into());
    }

    pub(in crate::backend) fn set_default(&mut self, name: &'static str, value: impl Into<String>) {
        self.0.entry(name).or_insert_with(|| value.into());
    }

    pub(in crate::backend) fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    /// Adds what a source of lower rank has, and this lacks.
    pub(in crate::backend) fn fill_from(&mut self, mut defaults: Self) {
        if self.get("password_file").or(self.get("password_env")).is_some() {
            defaults.take("password");
        }
        defaults.0.into_iter().for_each(|(name, value)| self.set_default(name, value));
    }

    fn add(&mut self, name: &'static str, value: &str) -> Result<()> {
        // A user's or a host's name is repeated in errors, by the server too.
        if name != "password" && value.to_ascii_lowercase().contains("password=") {
            return Err(malformed(&format!(
                "the option {name} runs on into the password; check its value and its end"
            )));
        }
        match (self.0.get_mut(name), name, value) {
            (_, _, "") if has(MAY_BE_BLANK, name) => {}
            // JDBC lets this one stand alone.
            (None, "ssl", "") => self.set(name, "true"),
            (None, _, _) if !value.is_empty() || name == "password" => self.set(name, value),
            // SQLAlchemy lists hosts in this way.
            (Some(hosts), "host", _) => *hosts = format!("{hosts},{value}"),
            (Some(earlier), _, _) if earlier == value => {}
            _ => return Err(malformed(&format!("the option {name} needs exactly one value"))),
        }
        Ok(())
    }
}

fn unknown(name: &str, is_suspect: bool, vocabularies: &[&Vocabulary]) -> Error {
    let read = || vocabularies.iter().flat_map(|it| it.read.iter().copied());
    let mut known = read().chain(vocabularies.iter().map(|it| it.harmless)).flat_map(str::split_whitespace);
    let is_close = |known: &&str| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase()) <= 1;
    if let Some(meant) = known.find(is_close) {
        return malformed(&format!("the option {} is unknown; did you mean {meant}?", quoted(name)));
    }
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte));
    let name = if is_plain && !is_suspect { quoted(name) } else { "(not shown, in case it is a password)".to_owned() };
    let read: Vec<_> = read().map(first).collect();
    malformed(&format!("the option {name} is unknown; the options are {}", read.join(", ")))
}

fn has(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known.eq_ignore_ascii_case(name))
}

fn first(names: &str) -> &str {
    names.split_once(' ').map_or(names, |(first, _)| first)
}

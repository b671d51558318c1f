//! The files in which PostgreSQL's clients keep services, passwords and certificates.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::libpq::{DEFAULT_HOST, mode};
use crate::backend::address::{Address, Endpoint, Options};
use crate::backend::tls::TlsMode;
use crate::model::{Error, Result};

/// The settings of one section of the user's service file, or else of the system's.
pub(super) fn service(name: &str) -> Result<Vec<(String, String)>> {
    let own = env::var_os("PGSERVICEFILE").map(PathBuf::from).or_else(|| in_home(".pg_service.conf"));
    let system = env::var_os("PGSYSCONFDIR").map(|directory| Path::new(&directory).join("pg_service.conf"));
    let heading = format!("[{name}]");
    for text in own.into_iter().chain(system).filter_map(|path| fs::read_to_string(path).ok()) {
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        if lines.any(|line| line == heading) {
            let section = lines.take_while(|line| !line.starts_with('['));
            let pairs = section.map(|line| line.split_once('=').unwrap_or((line, "")));
            return Ok(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect());
        }
    }
    Err(Error::invalid("the store's service is not defined; add it to ~/.pg_service.conf, or set PGSERVICEFILE"))
}

pub(super) fn passfile() -> Option<PathBuf> {
    env::var_os("PGPASSFILE").map(PathBuf::from).or_else(|| in_home(".pgpass"))
}

/// The password on the first line of `host:port:database:user:password` that matches.
pub(super) fn password(file: &Path, endpoint: &Endpoint, address: &Address) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&fs::metadata(file).ok()?) & 0o077 != 0 {
        tracing::warn!(?file, "others can read this password file, so it is not used; run chmod 600 on it");
        return None;
    }
    let user = address.user.clone().or_else(|| env::var("USER").ok()).unwrap_or_default();
    let host = if endpoint.host == DEFAULT_HOST { "localhost" } else { &endpoint.host };
    let wanted = [host, &endpoint.port.to_string(), address.database.as_deref().unwrap_or(&user), &user];
    let matches = |line: &Vec<String>| line.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
    fs::read_to_string(file).ok()?.lines().map(fields).filter(matches).find_map(|line| line.into_iter().nth(4))
}

/// Adds those of `~/.postgresql` that exist, where the options name no others.
pub(super) fn add_default_certificates(options: &mut Options, key_file: &str) -> Result<()> {
    let existing = |name: &str| Some(in_home(".postgresql")?.join(name)).filter(|path| path.is_file());
    let default = |name: &str| existing(name)?.into_os_string().into_string().ok();
    if let Some(authority) = default("root.crt") {
        options.set_default("sslrootcert", authority);
        if existing("root.crl").is_some() && mode(options)? >= Some(TlsMode::Require) {
            return Err(Options::unsupported(
                "sslcrl",
                "it checks no revocation lists, so move ~/.postgresql/root.crl",
            ));
        }
    }
    let certificate = options.get("sslcert").map(str::to_owned).or_else(|| default("postgresql.crt"));
    let key = options.get("sslkey").map(str::to_owned).or_else(|| default(key_file));
    if let (Some(certificate), Some(key)) = (certificate, key) {
        options.set("sslcert", certificate);
        options.set("sslkey", key);
    }
    if options.choice("sslcertmode", &[("allow", true), ("disable", false)])? == Some(false) {
        options.take("sslcert");
        options.take("sslkey");
    }
    Ok(())
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(characters.next()),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

fn in_home(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(name))
}

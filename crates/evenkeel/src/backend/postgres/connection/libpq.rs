//! URLs and settings as libpq reads them, with what Prisma, SQLAlchemy, Django and node-postgres add.

use super::files;
use crate::backend::address::{Options, Syntax, Vocabulary, malformed};
use crate::backend::tls::TlsMode;
use crate::model::{Error, Result};

/// Where distributions build libpq to look. Upstream's `/tmp` is a place where anyone could listen.
pub(super) const DEFAULT_HOST: &str = if cfg!(target_os = "linux") { "/var/run/postgresql" } else { "localhost" };

pub(super) const LIBPQ: Vocabulary = Vocabulary {
    read: &[
        "host",
        "hostaddr",
        "port",
        "dbname database",
        "passfile",
        "service",
        "options",
        "search_path currentSchema",
        "application_name ApplicationName",
        "target_session_attrs",
        "channel_binding channelBinding",
        "gssencmode",
        "ssl",
        "requiressl",
        "sslmode",
        "sslrootcert",
        "sslcert",
        "sslkey",
        "sslcertmode",
        "ssl_min_protocol_version",
    ],
    harmless: "client_encoding fallback_application_name keepalives keepalives_idle keepalives_interval \
        keepalives_count tcp_user_timeout load_balance_hosts sslcompression sslsni sslnegotiation sslpassword \
        sslkeylogfile ssl_max_protocol_version min_protocol_version max_protocol_version krbsrvname gsslib \
        gssdelegation",
    unsupported: &[
        ("sslcrl sslcrldir", "it checks no revocation lists, so name only authorities that need none"),
        ("require_auth requireAuth requirepeer", "prove the server with sslmode=verify-full or channel_binding"),
        ("replication", "remove it, since Evenkeel needs an ordinary session"),
        ("oauth_issuer oauth_client_id oauth_client_secret oauth_scope", "use a password or a client certificate"),
    ],
};

const FRAMEWORKS: Vocabulary = Vocabulary {
    read: &["schema", "pgbouncer", "sslaccept"],
    harmless: "connection_limit pool_timeout socket_timeout statement_cache_size max_connection_lifetime \
        max_idle_connection_lifetime prepared_statement_cache_size async_fallback prepare_threshold conn_max_age \
        conn_health_checks atomic_requests disable_server_side_cursors server_side_binding pool encoding reconnect \
        prepared_statements statement_timeout uselibpqcompat pool_max_conns pool_min_conns supa",
    unsupported: &[("sslidentity", "give the certificate and its key as PEM files, with sslcert and sslkey")],
};

const VARIABLES: [(&str, &str); 23] = [
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGPORT", "port"),
    ("PGDATABASE", "dbname"),
    ("PGUSER", "user"),
    ("PGSERVICE", "service"),
    ("PGOPTIONS", "options"),
    ("PGAPPNAME", "application_name"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGPASSFILE", "passfile"),
];

/// The URL's options, then its service's, then the environment's, and then the defaults.
pub(super) fn read(url: &str) -> Result<Options> {
    let mut options = match url.split_once(':').filter(|(scheme, _)| !scheme.contains('=')) {
        Some((scheme, rest)) => Options::from_url(rest, Syntax::of_scheme(scheme), &[&LIBPQ, &FRAMEWORKS])?,
        None => Options::read(settings(url)?, &[&LIBPQ, &FRAMEWORKS])?,
    };
    translate_old_modes(&mut options)?;
    let implies_tls =
        options.get("sslmode").is_none() && options.get("sslrootcert").or(options.get("sslcert")).is_some();

    let environment = environment()?;
    if let Some(service) = options.get("service").or(environment.get("service")) {
        options.fill_from(Options::read(files::service(service)?, &[&LIBPQ])?);
    }
    options.fill_from(environment);
    translate_old_modes(&mut options)?;
    let mode = mode(&options)?;
    if (implies_tls && mode < Some(TlsMode::Require))
        || (mode.is_none() && options.get("sslrootcert") == Some("system"))
    {
        options.set("sslmode", "verify-full");
    }
    if options.get("hostaddr").is_none() {
        options.set_default("host", DEFAULT_HOST);
    }
    files::add_default_certificates(&mut options, "postgresql.key")?;
    translate_prisma(&mut options)?;
    Ok(options)
}

pub(super) fn mode(options: &Options) -> Result<Option<TlsMode>> {
    let modes = [
        ("disable false 0", TlsMode::Off),
        ("prefer allow", TlsMode::Prefer),
        ("require no-verify true 1", TlsMode::Require),
        ("verify-ca", TlsMode::VerifyCa),
        ("verify-full", TlsMode::VerifyName),
    ];
    options.choice("sslmode", &modes)
}

fn translate_old_modes(options: &mut Options) -> Result<()> {
    if let Some(mode) = options.take("ssl") {
        options.set_default("sslmode", mode);
    }
    if options.flag("requiressl")? == Some(true) {
        options.set_default("sslmode", "require");
    }
    Ok(())
}

fn translate_prisma(options: &mut Options) -> Result<()> {
    // Prisma's sslcert is the authority, and so has no key.
    if options.get("sslkey").is_none()
        && let Some(authority) = options.take("sslcert")
    {
        options.set_default("sslrootcert", authority);
    }
    let is_strict = options.choice("sslaccept", &[("strict", true), ("accept_invalid_certs", false)])?;
    if is_strict == Some(true) && mode(options)? != Some(TlsMode::Off) {
        options.set("sslmode", "verify-full");
    }
    // Prisma's template names the usual schema, and PgBouncer refuses a client that asks for any.
    let is_pooled = options.flag("pgbouncer")? == Some(true);
    if let Some(schema) = options.take("schema").filter(|schema| !(is_pooled && schema == "public")) {
        options.set_default("search_path", format!("\"{}\"", schema.replace('"', "\"\"")));
    }
    Ok(())
}

fn environment() -> Result<Options> {
    let mut options = Options::default();
    for (variable, name) in VARIABLES {
        if let Some(value) = std::env::var(variable).ok().filter(|value| !value.is_empty()) {
            let read = Options::read(vec![(name.to_owned(), value)], &[&LIBPQ]);
            options.fill_from(read.map_err(|error| Error::invalid(format!("{error} (it comes from {variable})")))?);
        }
    }
    Ok(options)
}

/// `keyword = value keyword = 'a value'`. The driver's parser stops at the first keyword that it does not use.
fn settings(mut text: &str) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    while !text.trim().is_empty() {
        let (keyword, rest) = text.split_once('=').ok_or_else(|| malformed("a setting lacks its ="))?;
        let is_quoted = rest.trim_start().starts_with('\'');
        let (mut characters, mut value) = (rest.trim_start()[usize::from(is_quoted)..].chars(), String::new());
        loop {
            match characters.next() {
                None if is_quoted => return Err(malformed("a quoted value lacks its closing '")),
                Some('\\') => value.extend(characters.next()),
                Some('\'') if is_quoted => break,
                Some(character) if is_quoted || !character.is_whitespace() => value.push(character),
                _ => break,
            }
        }
        pairs.push((keyword.trim().to_owned(), value));
        text = characters.as_str();
    }
    Ok(pairs)
}

//! Connecting to PostgreSQL, and the wording of its errors.

mod files;
mod jdbc;
mod libpq;
mod verifier;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::mpsc;
use tokio_postgres::config::{ChannelBinding, SslMode};
use tokio_postgres::error::Severity;
use tokio_postgres::{Config, Notification};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::verifier::Verifier;
use super::session::Session;
use crate::backend::address::{Address, Endpoint, Options};
use crate::backend::faults::{busy, describe, lost, namespace_gone, routine_missing};
use crate::backend::pool::Connector;
use crate::backend::pool::stranded::Stranded;
use crate::backend::tls::{Tls, TlsMode, refused_handshake};
use crate::model::{Error, Result};

pub(super) struct Server {
    pub(super) address: Address,
    pub(super) stranded: Stranded,
    tls: Tls,
    /// All that is the same for every host and every connection.
    config: Config,
    passfile: Option<PathBuf>,
}

impl Server {
    /// From a URL, or from libpq's `keyword=value` settings.
    pub(super) fn new(url: &str) -> Result<Self> {
        let options = url.strip_prefix("jdbc:postgresql:").map_or_else(|| libpq::read(url), jdbc::read)?;
        options.choice("target_session_attrs", &[("read-write", ()), ("primary", ()), ("any prefer-standby", ())])?;
        if options.choice("gssencmode", &[("disable", false), ("prefer allow", false), ("require", true)])?
            == Some(true)
        {
            return Err(Options::unsupported("gssencmode=require", "demand TLS with sslmode"));
        }
        let files = ["sslrootcert", "sslcert", "sslkey"].map(|name| options.get(name));
        let mut tls = Tls::new(libpq::mode(&options)?.unwrap_or(TlsMode::Prefer), files)?;
        let versions = [("TLSv1.2 TLSv1.1 TLSv1", false), ("TLSv1.3", true)];
        tls.needs_tls_1_3 = options.choice("ssl_min_protocol_version", &versions)? == Some(true);

        let address = Address::new(&options, 5432)?;
        let (config, passfile) = (config(&address, &options)?, options.get("passfile").map(PathBuf::from));
        Ok(Self { address, stranded: Stranded::default(), tls, config, passfile: passfile.or_else(files::passfile) })
    }

    /// A session whose notifications go to `notifications`, or are dropped if that is full.
    pub(super) async fn session(&self, notifications: Option<mpsc::Sender<Notification>>) -> Result<Session> {
        let password = self.address.password("PGPASSWORD")?;
        let tls = MakeRustlsConnect::new(self.tls.client_config(Some(Arc::new(Verifier::new(&self.tls)?)))?);
        self.address.connect(|endpoint| self.open(endpoint, password.clone(), &tls, &notifications)).await
    }

    async fn open(
        &self,
        endpoint: Endpoint,
        password: Option<String>,
        tls: &MakeRustlsConnect,
        notifications: &Option<mpsc::Sender<Notification>>,
    ) -> Result<Session> {
        let mut config = self.config.clone();
        let stored = || files::password(self.passfile.as_deref()?, &endpoint, &self.address);
        if let Some(password) = password.or_else(stored) {
            config.password(password);
        }
        let open = |mode| Session::open(self, config.clone().ssl_mode(mode).clone(), &endpoint, tls, notifications);
        match if endpoint.is_socket() { TlsMode::Off } else { self.tls.mode } {
            TlsMode::Off => open(SslMode::Disable).await,
            TlsMode::Prefer => match open(SslMode::Prefer).await {
                // The server offers TLS, but admits this client only without it.
                Err(error) if ["pg_hba.conf", "SSL "].iter().all(|words| error.to_string().contains(words)) => {
                    open(SslMode::Disable).await.or(Err(error))
                }
                opened => opened,
            },
            _ => open(SslMode::Require).await,
        }
    }
}

fn config(address: &Address, options: &Options) -> Result<Config> {
    use ChannelBinding::{Disable, Prefer, Require};
    let binding =
        options.choice("channel_binding", &[("disable", Disable), ("prefer", Prefer), ("require", Require)])?;
    let mut config = Config::new();
    config.channel_binding(binding.unwrap_or(Prefer));
    config.application_name(options.get("application_name").unwrap_or("evenkeel"));
    if let Some(user) = &address.user {
        config.user(user);
    }
    if let Some(database) = &address.database {
        config.dbname(database);
    }
    let escape = |path: &str| path.replace('\\', "\\\\").replace(char::is_whitespace, "\\ ");
    let search_path = options.get("search_path").map(|path| format!("-csearch_path={}", escape(path)));
    let settings: Vec<_> = options.get("options").into_iter().chain(search_path.as_deref()).collect();
    if !settings.is_empty() {
        config.options(settings.join(" "));
    }
    Ok(config)
}

#[async_trait]
impl Connector for Server {
    type Connection = Session;

    async fn connect(&self) -> Result<Session> {
        self.session(None).await
    }

    fn is_usable(&self, session: &Session) -> bool {
        !session.client.is_closed()
    }
}

pub(super) fn standby() -> Error {
    Error::unavailable("this server is a standby, whose reads may be behind; name the primary, or list every host")
}

pub(super) fn connect_error(cause: tokio_postgres::Error) -> Error {
    let text = cause.as_db_error().map_or_else(|| describe(&cause), |refusal| refusal.message().to_owned());
    let lasting = |remedy| Error::incompatible(format!("{text}; {remedy}"));
    match cause.code().map_or("", |code| code.code()) {
        "3D000" => lasting("create the database, or correct its name"),
        "42501" => lasting("grant CONNECT on the database"),
        "28000" if text.contains("certificate") => lasting("give one that the server trusts, with sslcert and sslkey"),
        "28000" if text.contains("pg_hba.conf") => lasting("check sslmode, or admit this user and host in that file"),
        // PgBouncer gives every refusal one code, so only its words tell them apart.
        code if code.starts_with("28")
            || text.contains("authentication failed")
            || text.contains("password missing") =>
        {
            lasting("check the user and the password")
        }
        _ if text.contains("no such database") => lasting("correct the database's name"),
        _ if text.contains("unsupported startup parameter") => {
            lasting("this pooler takes no options or schema from the URL, so set them with ALTER ROLE")
        }
        _ if text.contains("channel binding") => lasting("channel_binding=require needs TLS and a SCRAM password"),
        _ if text.contains("does not support TLS") => lasting("turn TLS on there, or lower sslmode"),
        _ => refused_handshake(&text).unwrap_or_else(|| Error::unavailable(text.clone())),
    }
}

pub(super) fn error(cause: tokio_postgres::Error) -> Error {
    let Some(refusal) = cause.as_db_error() else { return lost(describe(&cause)) };
    let message = refusal.message();
    // A session that is ended, or a pooler that lost its server, may have committed first.
    if refusal.parsed_severity() != Some(Severity::Error) || refusal.code().code().starts_with("08") {
        return lost(message);
    }
    match refusal.code().code() {
        "23505" | "40001" | "40P01" | "55P03" => {
            busy(format!("another transaction is in the way ({message}); try again"))
        }
        "42501" => Error::incompatible(format!(
            "{message}; have the database's owner run the statements from `evenkeel init --print-sql`"
        )),
        "42P01" if message.contains("evenkeel_") => namespace_gone(),
        "42883" if message.contains("evenkeel_") => routine_missing(message),
        "3F000" => Error::incompatible(format!(
            "{message}; create the schema that the search_path names, or grant the account USAGE on it"
        )),
        "25006" => Error::unavailable(format!("{message}: this server is a standby or read-only; use the primary")),
        code if code.starts_with("42") || code.starts_with("3F") => {
            Error::incompatible(format!("PostgreSQL refused a statement: {message}"))
        }
        _ => Error::unavailable(format!("PostgreSQL refused a request: {message}")),
    }
}

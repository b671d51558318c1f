//! PostgreSQL's connection settings, and the wording of its errors.

use async_trait::async_trait;
use tokio::sync::mpsc;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::Severity;
use tokio_postgres::{Config, Notification};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::session::Session;
use crate::backend::address::{Address, malformed};
use crate::backend::faults::{busy, describe, lost, namespace_gone};
use crate::backend::pool::Connector;
use crate::backend::tls::{Tls, TlsMode, refused_handshake};
use crate::model::{Error, Result};

const OPTIONS: [&str; 7] =
    ["sslmode", "sslrootcert", "sslcert", "sslkey", "application_name", "options", "target_session_attrs"];

pub(super) struct Server {
    pub(super) address: Address,
    tls: Tls,
}

impl Server {
    pub(super) fn new(rest: &str) -> Result<Self> {
        let address = Address::parse(rest, 5432, &OPTIONS)?;
        let mode = address.option("sslmode").map(|mode| match mode {
            "disable" => Ok(TlsMode::Off),
            "prefer" => Ok(TlsMode::Prefer),
            "require" => Ok(TlsMode::Require),
            "verify-ca" => Ok(TlsMode::VerifyCa),
            "verify-full" => Ok(TlsMode::VerifyName),
            _ => Err(malformed("sslmode is not one of disable, prefer, require, verify-ca and verify-full")),
        });
        if !matches!(address.option("target_session_attrs"), None | Some("read-write" | "primary")) {
            return Err(malformed("Evenkeel always uses the primary; remove target_session_attrs"));
        }
        let files = ["sslrootcert", "sslcert", "sslkey"].map(|name| address.option(name));
        Ok(Self { tls: Tls::new(mode.transpose()?, TlsMode::Prefer, files)?, address })
    }

    /// A session whose notifications go to `notifications`, or are dropped if that is full.
    pub(super) async fn session(&self, notifications: Option<mpsc::Sender<Notification>>) -> Result<Session> {
        let mut config = Config::new();
        config.application_name(self.address.option("application_name").unwrap_or("evenkeel"));
        config.ssl_mode(match self.tls.mode {
            TlsMode::Off => SslMode::Disable,
            TlsMode::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        });
        if let Some(user) = &self.address.user {
            config.user(user);
        }
        if let Some(database) = &self.address.database {
            config.dbname(database);
        }
        if let Some(options) = self.address.option("options") {
            config.options(options);
        }
        if let Some(password) = self.address.password("PGPASSWORD")? {
            config.password(password);
        }
        let tls = MakeRustlsConnect::new(self.tls.client_config()?);
        let timeout = self.address.connect_timeout;
        self.address
            .connect(|endpoint| Session::open(config.clone(), endpoint, timeout, tls.clone(), notifications.clone()))
            .await
    }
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
        "42P01" | "42883" if message.contains("evenkeel_") => namespace_gone(),
        "25006" => Error::unavailable(format!("{message}: this server is a standby or read-only; use the primary")),
        code if code.starts_with("42") || code.starts_with("3F") => {
            Error::incompatible(format!("PostgreSQL refused a statement: {message}"))
        }
        _ => Error::unavailable(format!("PostgreSQL refused a request: {message}")),
    }
}

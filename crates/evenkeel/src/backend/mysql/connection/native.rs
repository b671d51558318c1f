//! URLs with the options of the `mysql` client, and of the drivers under SQLAlchemy, Django, Prisma, Rails and Node.

use crate::backend::address::{Options, Syntax, Vocabulary, malformed};
use crate::backend::tls::TlsMode;
use crate::model::Result;

pub(super) const USE_PEM_FILES: &str = "give PEM files with ssl-ca, ssl-cert and ssl-key";

pub(super) const CLIENT: Vocabulary = Vocabulary {
    read: &[
        "host",
        "port",
        "dbname database db",
        "socket unix_socket socketPath localSocket",
        "ssl-mode ssl_mode sslmode",
        "ssl-ca ssl_ca sslca serverSslCert",
        "ssl-cert ssl_cert",
        "ssl-key ssl_key sslkey",
        "tls-version tls_version tlsVersions enabledTLSProtocols enabledSslProtocolSuites",
        "enable-cleartext-plugin allowCleartextPasswords",
    ],
    harmless: "default-character-set default-auth compress get-server-public-key ssl-cipher ssl_cipher",
    unsupported: &[
        ("ssl-capath ssl_capath sslcapath sslidentity", USE_PEM_FILES),
        ("ssl-crl ssl_crl ssl-crlpath ssl_crlpath", "it checks no revocation lists"),
        ("server-public-key-path serverRSAPublicKeyFile", "prove the server with ssl-mode and ssl-ca"),
        ("read_default_file read_default_group", "it reads no option files, so put their settings in the URL"),
    ],
};

const FRAMEWORKS: Vocabulary = Vocabulary {
    read: &[
        "ssl",
        "tls",
        "sslaccept",
        "sslcert",
        "ssl_disabled",
        "ssl_verify_cert",
        "ssl_verify_identity ssl_check_hostname ssl-verify-server-cert",
    ],
    harmless: "charset collation encoding use_unicode binary_prefix autocommit sql_mode init_command local_infile \
        client_flag read_timeout write_timeout max_allowed_packet program_name auth_plugin use_pure buffered \
        raise_on_warnings time_zone timezone connection_limit pool_timeout socket_timeout statement_cache_size \
        max_connection_lifetime max_idle_connection_lifetime prefer_socket sslpassword conn_max_age \
        conn_health_checks atomic_requests isolation_level pool reconnect connectionLimit connectTimeout \
        multipleStatements dateStrings supportBigNumbers bigNumberStrings allowPublicKeyRetrieval parseTime loc",
    unsupported: &[],
};

pub(super) fn read(url: &str) -> Result<(Options, TlsMode)> {
    let (scheme, rest) = url.split_once(':').unwrap_or_default();
    let mut options = Options::from_url(rest, Syntax::of_scheme(scheme), &[&CLIENT, &FRAMEWORKS])?;
    // Prisma's sslcert is the authority, and so has no key. Rails's is the client's.
    if let Some(file) = options.take("sslcert") {
        let name = if options.get("ssl-key").is_some() { "ssl-cert" } else { "ssl-ca" };
        options.set_default(name, file);
    }
    let has_files = options.get("ssl-ca").or(options.get("ssl-cert")).is_some();
    let default = if has_files { TlsMode::VerifyName } else { TlsMode::Prefer };
    let mode = mode(&options)?.or(frameworks_mode(&options)?).unwrap_or(default);
    Ok((options, mode))
}

pub(super) fn mode(options: &Options) -> Result<Option<TlsMode>> {
    let modes = [
        ("DISABLED disable false 0", TlsMode::Off),
        ("PREFERRED", TlsMode::Prefer),
        ("REQUIRED trust", TlsMode::Require),
        ("VERIFY_CA verify-ca", TlsMode::VerifyCa),
        ("VERIFY_IDENTITY verify-full verify_full true 1", TlsMode::VerifyName),
    ];
    options.choice("ssl-mode", &modes)
}

/// The strictest of the modes that the options ask for.
fn frameworks_mode(options: &Options) -> Result<Option<TlsMode>> {
    use TlsMode::{Off, Prefer, Require, VerifyCa, VerifyName};
    let node = match options.get("ssl").map(serde_json::from_str) {
        None => None,
        Some(Ok(serde_json::Value::Object(tls))) if tls.keys().all(|key| key == "rejectUnauthorized") => {
            Some(if tls.values().any(|verifies| *verifies == false) { Require } else { VerifyName })
        }
        Some(Ok(serde_json::Value::Object(_))) => return Err(malformed(&format!("in place of ssl, {USE_PEM_FILES}"))),
        Some(_) => options.flag("ssl")?.map(|is_on| if is_on { VerifyName } else { Off }),
    };
    let go = [("true", VerifyName), ("false", Off), ("skip-verify", Require), ("preferred", Prefer)];
    // With an authority, `Require` checks that and not the name.
    let unless_verified = if options.get("ssl-ca").or(options.get("ssl-cert")).is_some() { Require } else { Prefer };
    let modes = [
        node,
        options.choice("tls", &go)?,
        options.choice("sslaccept", &[("strict", VerifyName), ("accept_invalid_certs", Require)])?,
        options.flag("ssl_disabled")?.and_then(|is_off| is_off.then_some(Off)),
        options.flag("ssl_verify_cert")?.map(|is_on| if is_on { VerifyCa } else { unless_verified }),
        options.flag("ssl_verify_identity")?.map(|is_on| if is_on { VerifyName } else { unless_verified }),
    ];
    Ok(modes.into_iter().flatten().max())
}

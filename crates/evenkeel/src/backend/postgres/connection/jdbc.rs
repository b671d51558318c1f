//! URLs as pgJDBC reads them, translated into libpq's options. Like that driver, this reads none of the `PG*` settings.

use super::{files, libpq};
use crate::backend::address::{Options, Syntax, Vocabulary};
use crate::backend::tls::TlsMode;
use crate::model::Result;

const JDBC: Vocabulary = Vocabulary {
    read: &["sslfactory", "connectTimeout", "targetServerType", "readOnly"],
    harmless: "adaptiveFetch adaptiveFetchMaximum adaptiveFetchMinimum allowEncodingChanges assumeMinServerVersion \
        autosave binaryTransfer binaryTransferDisable binaryTransferEnable cancelSignalTimeout characterEncoding \
        charSet classLoaderStrategy cleanupSavepoints connectExecutor connectExecutorArg convertBooleanToNumeric \
        databaseMetadataCacheFields databaseMetadataCacheFieldsMiB defaultRowFetchSize disableColumnSanitiser \
        escapeSyntaxCallMode flushCacheOnDdl groupStartupParameters gssResponseTimeout gssUseDefaultCreds \
        hideUnprivilegedObjects hostRecheckSeconds jaasApplicationName jaasLogin kerberosServerName loadBalanceHosts \
        localSocketAddress loggerFile loggerLevel loginTimeout logServerErrorDetail logUnclosedConnections \
        maxResultBuffer maxSendBufferSize pemKeyAlgorithm preferQueryMode preparedStatementCacheQueries \
        preparedStatementCacheSizeMiB prepareThreshold protocolVersion queryTimeout quoteReturningIdentifiers \
        readOnlyMode receiveBufferSize reWriteBatchedInserts reWriteBatchedInsertsSize scramMaxIterations \
        sendBufferSize serverTimezone socketTimeout sslfactoryarg sslpasswordcallback sslResponseTimeout \
        sspiServiceClass stringtype tcpKeepAlive tcpNoDelay unknownLength useSpnego useUnicode xmlFactoryFactory",
    unsupported: &[
        ("socketFactory socketFactoryArg", "it runs no Java, so name a host, or a socket's directory with host="),
        ("sslhostnameverifier", "it runs no Java, so choose the checks with sslmode"),
        ("authenticationPluginClassName", "it runs no Java, so keep the password in a password_file"),
    ],
};

#[derive(Clone, Copy)]
enum Trust {
    Files,
    System,
    Anyone,
}

/// From what follows `jdbc:postgresql:`.
pub(super) fn read(rest: &str) -> Result<Options> {
    // The short form has only a database.
    let rest = if rest.starts_with("//") { rest.to_owned() } else { format!("///{}", rest.trim_start_matches('/')) };
    let mut options = Options::from_url(&rest, Syntax::Form, &[&libpq::LIBPQ, &JDBC])?;
    if let Some(service) = options.get("service") {
        options.fill_from(Options::read(files::service(service)?, &[&libpq::LIBPQ])?);
    }
    options.set_default("host", "localhost");
    if let Some(seconds) = options.take("connectTimeout") {
        options.set_default("connect_timeout", seconds);
    }
    options
        .choice("targetServerType", &[("primary master", ()), ("any preferPrimary preferSecondary preferSlave", ())])?;
    if options.flag("readOnly")? == Some(true) {
        return Err(Options::unsupported("readOnly", "remove it, since every node writes its membership"));
    }

    let default = if options.flag("ssl")? == Some(true) { "verify-full" } else { "prefer" };
    options.set_default("sslmode", default);
    files::add_default_certificates(&mut options, "postgresql.pk8")?;
    let factories = [
        ("org.postgresql.ssl.LibPQFactory org.postgresql.ssl.jdbc4.LibPQFactory", Trust::Files),
        ("org.postgresql.ssl.DefaultJavaSSLFactory", Trust::System),
        ("org.postgresql.ssl.NonValidatingFactory", Trust::Anyone),
    ];
    match (options.choice("sslfactory", &factories)?.unwrap_or(Trust::Files), libpq::mode(&options)?) {
        (_, Some(TlsMode::Off)) | (Trust::Files, Some(TlsMode::VerifyCa | TlsMode::VerifyName)) => {}
        (Trust::System, Some(TlsMode::Require | TlsMode::VerifyCa | TlsMode::VerifyName)) => {
            options.set("sslrootcert", "system");
        }
        // Unlike libpq, this driver does not verify for `require`, though it has an authority.
        (_, mode) => {
            options.take("sslrootcert");
            options.set("sslmode", if mode >= Some(TlsMode::Require) { "require" } else { "prefer" });
        }
    }
    Ok(options)
}

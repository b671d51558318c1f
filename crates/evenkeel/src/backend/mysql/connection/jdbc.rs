//! URLs as MySQL's Connector/J and MariaDB's read them. The two give the same options different meanings.

use super::native::{self, CLIENT, USE_PEM_FILES};
use crate::backend::address::{Options, Syntax, Vocabulary, malformed};
use crate::backend::tls::TlsMode;
use crate::model::Result;

/// Whatever the way of choosing among hosts, Evenkeel takes the first that is writable.
const WAYS_TO_CHOOSE: [&str; 7] =
    ["loadbalance:", "load-balance:", "load-balance-read:", "replication:", "sequential:", "failover:", "aurora:"];

const JDBC: Vocabulary = Vocabulary {
    read: &[
        "useSSL",
        "requireSSL",
        "verifyServerCertificate",
        "trustServerCertificate",
        "disableSslHostnameVerification",
        "fallbackToSystemTrustStore",
        "allowPublicKeyRetrieval",
        "connectTimeout",
    ],
    harmless: "allowLoadLocalInfile allowLoadLocalInfileInPath allowLocalInfile allowMultiQueries allowNanAndInf \
        allowReplicaDownConnections allowSourceDownConnections allowUrlInLocalInfile alwaysSendSetIsolation \
        autoClosePStmtStreams autocommit autoDeserialize autoGenerateTestcaseScript autoReconnect \
        autoReconnectForPools autoSlowLog blankTableNameMeta blobsAreStrings blobSendChunkSize cacheCallableStmts \
        cacheCodecs cacheDefaultTimeZone cachePrepStmts cacheResultSetMetadata cacheServerConfiguration \
        callableStmtCacheSize characterEncoding characterSetResults charset clientInfoProvider \
        clobberStreamingResults clobCharacterEncoding compensateOnDuplicateKeyUpdateCounts connectionAttributes \
        connectionCollation connectionLifecycleInterceptors connectionTimeZone continueBatchOnError \
        createDatabaseIfNotExist customCharsetMapping databaseTerm defaultAuthenticationPlugin defaultFetchSize \
        detectCustomCollations disablePipeline disconnectOnExpiredPasswords dontCheckOnDuplicateKeyUpdateInSQL \
        dontTrackOpenResources dumpQueriesOnException elideSetAutoCommits emptyStringsConvertToZero emulateLocators \
        emulateUnsupportedPstmts enabledSSLCipherSuites enableEscapeProcessing enablePacketDebug enableQueryTimeouts \
        exceptionInterceptors explainSlowQueries failOverReadOnly fallbackToSystemKeyStore \
        forceConnectionTimeZoneToSession functionsNeverReturnBlobs galeraAllowedState gatherPerfMetrics \
        generateSimpleParameterMetadata geometryDefaultType getProceduresReturnsFunctions ha.enableJMX \
        ha.loadBalanceStrategy holdResultsOpenOverStatementClose ignoreNonTxTables \
        includeInnodbStatusInDeadlockExceptions includeThreadDumpInDeadlockExceptions \
        includeThreadNamesAsStatementComment initialTimeout initSql interactiveClient jdbcCompliantTruncation \
        largeRowSizeThreshold loadBalanceAutoCommitStatementRegex loadBalanceAutoCommitStatementThreshold \
        loadBalanceBlocklistTimeout loadBalanceConnectionGroup loadBalanceExceptionChecker \
        loadBalanceHostRemovalGracePeriod loadBalancePingTimeout loadBalanceSQLExceptionSubclassFailover \
        loadBalanceSQLStateFailover loadBalanceValidateConnectionOnSwapServer localSocketAddress \
        locatorFetchBufferSize logger logSlowQueries logXaCommands maintainTimeStats maxAllowedPacket \
        maxByteArrayAsHex maxIdleTime maxPoolSize maxQuerySizeToLog maxReconnects maxRows metadataCacheSize \
        metaExportedKeys minPoolSize netTimeoutForStreamingResults noAccessToProcedureBodies noDatetimeStringSync \
        nullCatalogMeansCurrent nullDatabaseMeansCurrent nullNamePatternMatchesAll oldModeNoPrecisionTimestamp \
        openTelemetry overrideSupportsIntegrityEnhancementFacility packetDebugBufferSize padCharsWithSpace paranoid \
        parseInfoCacheFactory passwordCharacterEncoding pedantic permitMysqlScheme permitNoResults permitRedirect \
        pinGlobalTxToPhysicalConnection pool poolName poolValidMinDelay populateInsertRowWithDefaultValues \
        prepStmtCacheSize prepStmtCacheSqlLimit preserveInstants processEscapeCodesForPrepStmts \
        profilerEventHandler profileSQL pureLocalDateTime queriesBeforeRetrySource queryInfoCacheFactory \
        queryInterceptors queryTimeoutKillsConnection readFromSourceWhenNoReplicas readOnlyPropagatesToServer \
        reconnectAtTxEnd registerJmxPool replicationConnectionGroup reportMetricsIntervalMillis resourceId \
        resultSetSizeThreshold retriesAllDown returnMultiValuesGeneratedIds rewriteBatchedStatements \
        rollbackOnPooledClose scrollTolerantForwardOnly secondsBeforeRetrySource selfDestructOnPingMaxOperations \
        selfDestructOnPingSecondsLifetime sendFractionalSeconds sendFractionalSecondsForTime serverAffinityOrder \
        serverConfigCacheFactory serverTimezone sessionVariables slowQueryThresholdMillis slowQueryThresholdNanos \
        socketTimeout statementInterceptors strictUpdates tcpAbortiveClose tcpKeepAlive tcpKeepCount tcpKeepIdle \
        tcpKeepInterval tcpNoDelay tcpRcvBuf tcpSndBuf tcpTrafficClass timezone tinyInt1isBit tlsCiphersuites \
        traceProtocol trackSessionState transactionIsolation transactionReplay transactionReplaySize \
        transformedBitIsBoolean treatMysqlDatetimeAsTimestamp treatUtilDateAsTimestamp ultraDevHack useAffectedRows \
        useBulkStmts useBulkStmtsForInserts useCatalogTerm useColumnNamesInFindColumn useCompression useConfigs \
        useCursorFetch useHostsInPrivileges useInformationSchema useIpForKillQuery useJDBCCompliantTimezoneShift \
        useLegacyDatetimeCode useLocalSessionState useLocalTransactionState useMysqlMetadata useNanosForElapsedTime \
        useOldAliasMetadataBehavior useOnlyServerErrorMessages useReadAheadInput useResetConnection \
        useServerPrepStmts useStreamLengthsInPrepStmts useTimezone useUnbufferedInput useUnicode useUsageAdvisor \
        uuidAsString yearIsDateType zeroDateTimeBehavior",
    unsupported: &[
        (
            "trustCertificateKeyStoreUrl trustCertificateKeyStoreType trustCertificateKeyStorePassword trustStore \
             trustStoreType trustStorePassword clientCertificateKeyStoreUrl clientCertificateKeyStoreType \
             clientCertificateKeyStorePassword keyStore keyStoreType keyStorePassword keyPassword keyStoreProvider \
             keyManagerFactoryProvider trustManagerFactoryProvider sslContextProvider fipsCompliantJsse tlsSocketType",
            USE_PEM_FILES,
        ),
        (
            "socketFactory propertiesTransform socksProxyHost socksProxyPort socksProxyRemoteDns dnsSrv pipe",
            "name the host itself, or a Unix socket with socket=",
        ),
        (
            "authenticationPlugins disabledAuthenticationPlugins restrictedAuth credentialType servicePrincipalName \
             password1 password2 password3",
            "use an account that has one password, and prove the server with sslMode and ssl-ca",
        ),
    ],
};

/// From what follows `jdbc:`.
pub(super) fn read(url: &str) -> Result<(Options, TlsMode)> {
    let (driver, rest) = url.split_once(':').unwrap_or_default();
    let rest = WAYS_TO_CHOOSE.iter().find_map(|way| rest.strip_prefix(way)).unwrap_or(rest);
    let is_mariadb = driver == "mariadb" || rest.contains("permitMysqlScheme");
    let mut options =
        Options::from_url(rest, if is_mariadb { Syntax::Literal } else { Syntax::Form }, &[&CLIENT, &JDBC])?;
    options.set_default("host", "localhost");
    if let Some(text) = options.take("connectTimeout") {
        let milliseconds: u64 =
            text.parse().map_err(|_| malformed("connectTimeout is not a number of milliseconds"))?;
        options.set_default("connect_timeout", milliseconds.div_ceil(1000).to_string());
    }

    let mode = if is_mariadb { mariadb_mode(&options)? } else { mysql_mode(&options)? };
    if mode < TlsMode::VerifyCa {
        options.take("ssl-ca");
    } else if options.get("ssl-ca").is_none() && options.flag("fallbackToSystemTrustStore")? == Some(false) {
        return Err(Options::unsupported("fallbackToSystemTrustStore=false with no authority", USE_PEM_FILES));
    }
    if mode == TlsMode::Off && options.flag("allowPublicKeyRetrieval")? == Some(false) {
        let remedy = "without TLS its driver always asks the server for its key, so turn TLS on";
        return Err(Options::unsupported("allowPublicKeyRetrieval=false", remedy));
    }
    Ok((options, mode))
}

fn mysql_mode(options: &Options) -> Result<TlsMode> {
    let old = match (options.flag("useSSL")?, options.flag("verifyServerCertificate")?, options.flag("requireSSL")?) {
        (Some(false), _, _) => TlsMode::Off,
        (_, Some(true), _) => TlsMode::VerifyCa,
        (_, _, Some(true)) => TlsMode::Require,
        _ if names_files(options) => TlsMode::VerifyName,
        _ => TlsMode::Prefer,
    };
    Ok(native::mode(options)?.unwrap_or(old))
}

/// Here `useSsl=true` outranks `sslMode`, and verifies unless it is told not to.
fn mariadb_mode(options: &Options) -> Result<TlsMode> {
    let is_on = |name| Ok::<_, crate::model::Error>(options.flag(name)? == Some(true));
    Ok(match (is_on("useSSL")?, is_on("trustServerCertificate")?, is_on("disableSslHostnameVerification")?) {
        (true, true, _) => TlsMode::Require,
        (true, _, true) => TlsMode::VerifyCa,
        (true, _, _) => TlsMode::VerifyName,
        // This driver's default is no TLS, but what the other would take for a demand is not passed over.
        _ => Some(mysql_mode(options)?)
            .filter(|mode| *mode != TlsMode::Prefer)
            .or(native::mode(options)?)
            .unwrap_or(TlsMode::Off),
    })
}

fn names_files(options: &Options) -> bool {
    options.get("ssl-ca").or(options.get("ssl-cert")).is_some()
}

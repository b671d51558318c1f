//! URLs as hosts, frameworks and other drivers write them.

use anyhow::{Context, Result};
use evenkeel::ErrorKind::{Incompatible, Invalid};
use evenkeel::Store;
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::{Database, Kind, on_stores};

use crate::support::{fails, put};

/// Fills in `USER`, `WORD`, `PORT` and `DB`.
fn url(database: &Database, pattern: &str) -> String {
    let (name, port) = (database.name(), database.address().port().to_string());
    pattern.replace("USER", name).replace("WORD", PASSWORD).replace("PORT", &port).replace("DB", name)
}

/// Each pattern must lead to the store that the database's plain URL leads to.
async fn all_connect(database: &Database, patterns: &[&str]) -> Result<()> {
    let head = Store::open(&database.url()).await?.commit(put("a", "1")).await?;
    for pattern in patterns {
        let store = Store::open(&url(database, pattern)).await.with_context(|| pattern.to_string())?;
        assert_eq!(store.head().await?, head, "{pattern}");
    }
    Ok(())
}

on_stores! { [postgres]:
    async fn postgres_urls_of_other_clients_connect(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        all_connect(&database, &[
            "postgres://USER:WORD@127.0.0.1:PORT/DB?channel_binding=prefer&sslmode=allow&gssencmode=disable",
            "postgres://USER:WORD@127.0.0.1:PORT/DB?pgbouncer=true&connection_limit=1&schema=public&pool_timeout=0",
            "postgres://USER:WORD@127.0.0.1:PORT/DB?target_session_attrs=any&keepalives_idle=30&connect_timeout=0",
            "postgresql+psycopg2://USER:WORD@127.0.0.1:PORT/DB?options=-c+search_path%3Dpublic&client_encoding=utf8",
            "postgresql+asyncpg://USER:WORD@/DB?host=127.0.0.1:PORT&host=127.0.0.1:PORT&ssl=disable",
            "postgis://USER:WORD@127.0.0.1:PORT/DB?conn_max_age=600",
            "postgresql://?host=127.0.0.1&port=PORT&dbname=DB&user=USER&password=WORD",
            "host=127.0.0.1 port = PORT dbname='DB' user=USER password=WORD application_name='it\\'s me'",
            "host=unused.invalid hostaddr=127.0.0.1 port=PORT user=USER password=WORD",
            "jdbc:postgresql://127.0.0.1:PORT/DB?user=USER&password=WORD&ssl=false&reWriteBatchedInserts=true",
            "jdbc:postgresql://127.0.0.1:PORT/DB?user=USER&password=WORD&targetServerType=primary&connectTimeout=10",
        ]).await
    }

    async fn a_url_chooses_the_schema_and_names_the_application(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let mut sql = database.sql().await?;
        sql.execute(r#"CREATE SCHEMA "Own One""#).await?;
        let jdbc = "jdbc:postgresql://127.0.0.1:PORT/DB?user=USER&password=WORD&ApplicationName=a+b@c";
        let store = Store::open(&url(&database, &format!("{jdbc}&currentSchema=%22Own+One%22,public"))).await?;
        let version = store.commit(put("a", "1")).await?;
        assert_eq!(sql.text("SELECT schemaname FROM pg_tables WHERE tablename = 'evenkeel_entries'").await?, "Own One");
        assert!(sql.number("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'a b@c'").await? > 0);
        assert_eq!(Store::open(&format!("{}?schema=Own%20One", database.url())).await?.head().await?, version);
        Ok(())
    }

    async fn postgres_urls_of_other_clients_keep_their_security(kind: Kind) -> Result<()> {
        let (secure, plain) = tokio::try_join!(Database::builder(kind).tls().start(), Database::shared(kind))?;
        let files = secure.certificates()?;
        let (ca, wrong_ca) = (files.ca().display().to_string(), files.wrong_ca().display().to_string());
        let jdbc = "jdbc:postgresql://127.0.0.1:PORT/DB?user=USER&password=WORD";
        let (named, libpq) = (jdbc.replace("127.0.0.1", "localhost"), "postgres://USER:WORD@127.0.0.1:PORT/DB");
        let trusting = format!("{jdbc}&ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory");
        all_connect(&secure, &[
            &format!("{named}&ssl=true&sslrootcert={ca}"),
            &format!("{jdbc}&sslmode=require&sslrootcert={wrong_ca}"),
            &trusting,
            &format!("{libpq}?sslmode=require&channel_binding=require"),
            &format!("{libpq}?ssl=true&ssl_min_protocol_version=TLSv1.3"),
            &format!("postgres://USER:WORD@localhost:PORT/DB?sslmode=require&sslaccept=strict&sslcert={ca}"),
            &format!("host=localhost hostaddr=127.0.0.1 port=PORT user=USER password=WORD sslrootcert={ca}"),
        ]).await?;
        for (database, pattern, words) in [
            (&secure, format!("{jdbc}&ssl=true&sslrootcert={ca}"), "not valid for name"),
            (&secure, format!("{named}&ssl&sslrootcert={wrong_ca}"), "UnknownIssuer"),
            (&secure, format!("{named}&ssl=true&sslfactory=org.postgresql.ssl.DefaultJavaSSLFactory"), "UnknownIssuer"),
            (&secure, format!("{libpq}?sslmode=require&sslaccept=strict&sslcert={ca}"), "not valid for name"),
            (&plain, trusting.clone(), "TLS"),
            (&plain, format!("{libpq}?ssl=true"), "TLS"),
            (&plain, format!("{libpq}?channel_binding=require"), "channel_binding"),
        ] {
            fails(Store::open(&url(database, &format!("{pattern}&connect_timeout=30"))).await, Incompatible, words);
        }
        Ok(())
    }

    async fn a_server_that_admits_only_plain_text_is_used_when_tls_is_only_preferred(kind: Kind) -> Result<()> {
        let database = Database::builder(kind).tls().start().await?;
        let mut admin = database.admin().await?;
        let file = admin.text("SHOW hba_file").await?;
        std::fs::write(&file, std::fs::read_to_string(&file)?.replace("hostssl", "hostnossl"))?;
        database.restart().await?;
        Store::open(&database.url()).await?;
        fails(Store::open(&format!("{}?sslmode=require", database.url())).await, Incompatible, "pg_hba.conf");
        Ok(())
    }
}

on_stores! { [mysql]:
    async fn mysql_urls_of_other_clients_connect(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        all_connect(&database, &[
            "mysql://USER:WORD@127.0.0.1:PORT/DB?charset=utf8mb4&connection_limit=5&reconnect=true",
            "mysql+pymysql://USER:WORD@127.0.0.1:PORT/DB?charset=latin1&ssl_disabled=true",
            "mariadb+mariadbconnector://USER:WORD@127.0.0.1:PORT/DB",
            "mysql2://USER:WORD@127.0.0.1:PORT/DB?encoding=utf8mb4&pool=5",
            "jdbc:mysql://127.0.0.1:PORT/DB?user=USER&password=WORD&useSSL=false&allowPublicKeyRetrieval=true&serverTimezone=Europe/Oslo",
            "jdbc:mysql://USER:WORD@127.0.0.1:PORT/DB?useUnicode=true&characterEncoding=UTF-8&useSSL=true&connectTimeout=5000",
            "jdbc:mysql:loadbalance://127.0.0.1:PORT,127.0.0.1:PORT/DB?user=USER&password=WORD&sessionVariables=a=1,b=2",
            "jdbc:mariadb://127.0.0.1:PORT/DB?user=USER&password=WORD&useBulkStmts=false",
            "jdbc:mariadb:sequential://127.0.0.1:PORT/DB?user=USER&password=WORD&SSLMODE=disable",
        ]).await?;

        // MariaDB's driver takes a value as it stands, and MySQL's decodes it.
        let alter = format!("ALTER USER {} IDENTIFIED BY 'a+b%41@#'", database.name());
        database.admin().await?.execute(&alter).await?;
        Store::open(&url(&database, "jdbc:mariadb://127.0.0.1:PORT/DB?user=USER&password=a+b%41@#")).await?;
        Store::open(&url(&database, "jdbc:mysql://127.0.0.1:PORT/DB?user=USER&password=a%2Bb%2541@%23")).await?;
        Ok(())
    }

    async fn mysql_urls_of_other_clients_keep_their_security(kind: Kind) -> Result<()> {
        let (secure, plain) = tokio::try_join!(Database::builder(kind).tls().start(), Database::shared(kind))?;
        let ca = secure.certificates()?.ca().display().to_string();
        let [mysql, mariadb, python] = ["jdbc:mysql", "jdbc:mariadb", "mysql+pymysql"]
            .map(|scheme| format!("{scheme}://127.0.0.1:PORT/DB?user=USER&password=WORD&connect_timeout=30"));
        all_connect(&secure, &[
            &mysql,
            &format!("{mysql}&useSSL=true&requireSSL=true&verifyServerCertificate=false"),
            &format!("{mysql}&sslMode=VERIFY_CA&useSSL=false&ssl-ca={ca}"),
            &format!("{mariadb}&sslMode=trust"),
            &format!("{mariadb}&useSsl=true&disableSslHostnameVerification=true&serverSslCert={ca}"),
            &format!("{python}&ssl_ca={ca}&ssl_check_hostname=false"),
            &format!("{python}&sslaccept=accept_invalid_certs"),
        ]).await?;
        for (database, pattern, words) in [
            (&secure, format!("{mysql}&verifyServerCertificate=true"), "UnknownIssuer"),
            (&secure, format!("{mysql}&useSSL=false"), "demands TLS"),
            (&secure, format!("{mariadb}&useSsl=true&serverSslCert={ca}"), "not valid for name"),
            (&secure, format!("{python}&ssl_ca={ca}&ssl_verify_identity=true"), "not valid for name"),
            (&secure, format!("{python}&sslaccept=strict&sslcert={ca}"), "not valid for name"),
            (&secure, format!(r#"{python}&ssl={{"rejectUnauthorized":true}}"#), "UnknownIssuer"),
            (&plain, format!("{mysql}&requireSSL=true"), "does not support TLS"),
            (&plain, format!("{mariadb}&sslMode=trust"), "does not support TLS"),
        ] {
            fails(Store::open(&url(database, &pattern)).await, Incompatible, words);
        }
        Ok(())
    }

    async fn an_account_with_mariadbs_ed25519_plugin_connects(kind: Kind) -> Result<()> {
        let database = Database::builder(kind).server_argument("--plugin-load-add=auth_ed25519").start().await?;
        let alter = format!("ALTER USER {} IDENTIFIED VIA ed25519 USING PASSWORD('{PASSWORD}')", database.name());
        database.admin().await?.execute(&alter).await?;
        Store::open(&database.url()).await?.commit(put("a", "1")).await?;
        fails(Store::open(&database.url_as(database.name(), "wrong")).await, Incompatible, "password");
        Ok(())
    }
}

on_stores! { [postgres, mysql]:
    async fn a_unix_socket_connects(kind: Kind) -> Result<()> {
        let database = Database::builder(kind).socket().start().await?;
        let socket = database.socket()?.display().to_string();
        let encoded = socket.replace('/', "%2F");
        let patterns = match kind {
            Kind::Postgres => [
                format!("postgresql://USER:WORD@/DB?host={socket}&port=PORT"),
                format!("postgresql://USER:WORD@{encoded}:PORT/DB?sslmode=require"),
                format!("host={socket} port=PORT user=USER password=WORD"),
            ],
            _ => [
                format!("mysql+pymysql://USER:WORD@/DB?unix_socket={socket}"),
                format!("mysql://USER:WORD@{encoded}/DB"),
                format!("jdbc:mariadb:///DB?user=USER&password=WORD&localSocket={socket}"),
            ],
        };
        all_connect(&database, &patterns.each_ref().map(String::as_str)).await
    }

    async fn an_option_that_is_misspelt_or_cannot_be_honoured_is_refused_by_name(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let cases: &[_] = match kind {
            Kind::Postgres => &[
                ("postgres", "sslcrl=revoked.pem"),
                ("postgres", "gssencmode=require"),
                ("postgres", "require_auth=scram-sha-256"),
                ("postgres", "target_session_attrs=standby"),
                ("postgres", "channel_binding=requir"),
                ("jdbc:postgresql", "sslmdoe=require"),
                ("jdbc:postgresql", "ssl=ture"),
                ("jdbc:postgresql", "sslfactory=com.example.Pinning"),
                ("jdbc:postgresql", "socketFactory=com.example.Tunnel"),
                ("jdbc:postgresql", "readOnly=true"),
            ],
            _ => &[
                ("mysql", "sslidentity=client.p12"),
                ("jdbc:mysql", "requireSLL=true"),
                ("jdbc:mysql", "trustCertificateKeyStoreUrl=file:trust.jks"),
                ("jdbc:mysql", "tlsVersions=TLSv1.3"),
                ("jdbc:mysql", "allowPublicKeyRetrieval=false&useSSL=false"),
                ("jdbc:mariadb", "restrictedAuth=ed25519"),
            ],
        };
        for (scheme, option) in cases {
            let pattern = format!("{scheme}://127.0.0.1:PORT/DB?user=USER&password=WORD&{option}");
            let name = option.split('=').next().context("no name")?;
            let error = fails(Store::open(&url(&database, &pattern)).await, Invalid, name);
            assert!(!error.to_string().contains("scheme"), "{error}");
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_malformed_list_of_settings_is_refused_without_showing_the_password() {
    for settings in ["password=x WORD", "password='WORD", "password=x WORD=y", "user=x WORD", "password='x'WORD=y"] {
        let settings = format!("port=none {}", settings.replace("WORD", PASSWORD));
        fails(Store::open(&settings).await, Invalid, "malformed");
    }
}

#[tokio::test]
async fn sqlite_urls_of_other_clients_open_the_same_file() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("a b.db").display().to_string();
    let head = Store::open(&format!("sqlite:{path}")).await?.commit(put("a", "1")).await?;
    for url in [
        format!("jdbc:sqlite:{path}?journal_mode=WAL&busy_timeout=5000&foreign_keys=on"),
        format!("jdbc:sqlite:file:{}?mode=rwc&cache=shared", path.replace(' ', "%20")),
        format!("sqlite+aiosqlite:///{path}?timeout=20"),
        format!("sqlite:///{path}?check_same_thread=false"),
        format!("file:{path}?connection_limit=1"),
    ] {
        assert_eq!(Store::open(&url).await?.head().await?, head, "{url}");
    }
    fails(Store::open(&format!("jdbc:sqlite:{path}?journal_mode=DELETE")).await, Invalid, "journal_mode");
    fails(Store::open(&format!("jdbc:sqlite:{path}?password={PASSWORD}")).await, Invalid, "password");
    fails(Store::open("jdbc:sqlite::memory:").await, Invalid, "needs a file");
    Ok(())
}

//! What a connection takes from the environment and the home directory, which only a new process can be given.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::{Database, Kind, on_stores};

use crate::support::{Ran, command, run};

async fn write(url: &str, home: &Path, variables: &[(&str, &str)]) -> Result<Ran> {
    let mut command = command(&["put", "a", "1", "--store", url]);
    run(command.env_clear().env("HOME", home).envs(variables.iter().copied()), b"").await
}

#[tokio::test]
async fn libpqs_variables_fill_in_what_the_url_leaves_out() -> Result<()> {
    let (database, home) = (Database::shared(Kind::Postgres).await?, tempfile::tempdir()?);
    let (url, home, name) = (database.url(), home.path(), database.name());
    let port = database.address().port().to_string();
    write(&url, home, &[("PGSSLMODE", "require")]).await?.fails(1, "TLS");
    write(&url, home, &[("PGREQUIRESSL", "1")]).await?.fails(1, "TLS");
    write(&url, home, &[("PGCHANNELBINDING", "require")]).await?.fails(1, "channel_binding");
    write(&url, home, &[("PGGSSENCMODE", "require")]).await?.fails(2, "gssencmode");
    let overruled = [("PGSSLMODE", "require"), ("PGSSLROOTCERT", "missing.pem"), ("PGUSER", "nobody")];
    write(&format!("{url}?sslmode=disable"), home, &overruled).await?.text()?;
    let whole = [("PGPORT", &*port), ("PGUSER", name), ("PGDATABASE", name), ("PGPASSWORD", PASSWORD)];
    write("postgres://127.0.0.1", home, &whole).await?.text()?;
    write("postgres://", home, &[&whole[..], &[("PGHOST", "127.0.0.1")]].concat()).await?.text()?;
    Ok(())
}

#[tokio::test]
async fn libpqs_service_and_password_files_are_read() -> Result<()> {
    let (database, home) = (Database::shared(Kind::Postgres).await?, tempfile::tempdir()?);
    let (home, name, port) = (home.path(), database.name(), database.address().port());
    let services = format!("[other]\nsslmode=require\n# Ours\n[app]\nhost=127.0.0.1\nport={port}\nuser={name}\n");
    fs::write(home.join(".pg_service.conf"), services)?;
    let (file, escaped) = (home.join(".pgpass"), PASSWORD.replace('-', "\\-"));
    fs::write(&file, format!("*:*:*:other:wrong\n127.0.0.1:{port}:*:{name}:{escaped}\n*:*:*:*:wrong\n"))?;
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600))?;
    write("service=app", home, &[]).await?.text()?;
    write(&format!("service=ap host=127.0.0.1 port={port}"), home, &[]).await?.fails(2, "service");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644))?;
    write("service=app", home, &[]).await?.fails(1, "password");
    Ok(())
}

#[tokio::test]
async fn libpqs_default_certificates_are_used() -> Result<()> {
    let database = Database::builder(Kind::Postgres).client_certificates().start().await?;
    let (files, home) = (database.certificates()?, tempfile::tempdir()?);
    let (url, directory) = (format!("{}?sslmode=require", database.url()), home.path().join(".postgresql"));
    fs::create_dir(&directory)?;
    fs::copy(files.client_cert(), directory.join("postgresql.crt"))?;
    fs::copy(files.client_key(), directory.join("postgresql.key"))?;
    write(&url, home.path(), &[]).await?.text()?;
    fs::copy(files.wrong_ca(), directory.join("root.crt"))?;
    write(&url, home.path(), &[]).await?.fails(1, "UnknownIssuer");
    Ok(())
}

on_stores! { [postgres, mysql]:
    async fn the_systems_authorities_vouch_only_for_the_hosts_own_name(kind: Kind) -> Result<()> {
        let (database, home) = (Database::builder(kind).tls().start().await?, tempfile::tempdir()?);
        let ca = database.certificates()?.ca().display().to_string();
        let demands: &[_] = match kind {
            Kind::Postgres => &["sslmode=verify-ca", "sslmode=require&sslrootcert=system", "sslrootcert=system"],
            _ => &["ssl-mode=VERIFY_CA"],
        };
        for demand in demands {
            let (url, system) = (format!("{}?{demand}", database.url()), [("SSL_CERT_FILE", &*ca)]);
            write(&url, home.path(), &system).await?.text()?;
            write(&url.replace("localhost", "127.0.0.1"), home.path(), &system).await?.fails(1, "not valid for name");
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_misplaced_url_of_any_form_is_not_repeated_with_its_password() -> Result<()> {
    for url in [
        "host=db password = WORD",
        "host=db password='a@b: WORD'",
        "jdbc:mysql://db/app?user=me@db&password=a@WORD",
        "jdbc:mysql://db/app?trustCertificateKeyStorePassword=WORD",
        "jdbc:mariadb://db/app?Password=WORD",
        "mysql://me:WORD@db/app?passwd=WORD",
    ] {
        let url = url.replace("WORD", PASSWORD);
        let long = format!("{url}&{}", "x".repeat(200));
        for arguments in [&["serve", &url][..], &["get", "a", "--store", "memory:", "--namespace", &long]] {
            let ran = run(&mut command(arguments), b"").await?;
            assert!(ran.code == Some(2) && !ran.stderr.contains(PASSWORD), "{ran:?}");
        }
    }
    Ok(())
}

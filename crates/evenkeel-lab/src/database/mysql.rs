//! MariaDB and MySQL servers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use rustix::process::Signal;

use super::{ADMIN, Daemon, Database, PASSWORD, Sql, Tls, files, sql};
use crate::process::{Launch, Port, Process};

/// A dump's INSERT statements end once they pass this size.
const STATEMENT_BYTES: usize = 256 * 1024;

pub(super) async fn install(database: &Database) -> Result<Daemon> {
    let (home, options, port) = (database.home(), &database.options, Port::reserve()?);
    let server = server_program()?;
    let version = Process::run(files::command(&server, home).arg("--version"), Launch::default()).await?;
    let is_mariadb = version.contains("MariaDB");
    let data = home.join("data");
    let common = ["--no-defaults".to_owned(), format!("--datadir={}", data.display())];
    let small_log = if is_mariadb { "--innodb-log-file-size=32M" } else { "--innodb-redo-log-capacity=32M" };

    let mut initialise;
    if is_mariadb {
        initialise = files::command(&mariadb_installer(&server)?, home);
        initialise.args(&common).args(["--skip-test-db", "--skip-name-resolve"]);
    } else {
        initialise = files::command(&server, home);
        initialise.args(&common).arg("--initialize");
    }
    initialise.args([small_log, "--innodb-flush-log-at-trx-commit=0"]);
    files::initialise(&initialise, &data).await?;

    let accounts = format!(
        "CREATE USER IF NOT EXISTS {ADMIN} IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO {ADMIN} WITH GRANT OPTION;\n"
    );
    let mut command = files::command(&server, home);
    command.args(&common).args(["--bind-address=127.0.0.1", "--socket=socket", "--pid-file=pid"]);
    command.arg(format!("--port={}", port.address().port()));
    command.arg(format!("--init-file={}", files::write(home.join("accounts.sql"), accounts)?));
    command.args(["--skip-name-resolve", "--skip-log-bin", "--max-connections=500", "--character-set-server=utf8mb4"]);
    command.args(["--performance-schema=off", "--innodb-use-native-aio=off", "--loose-mysqlx=off"]);
    if !options.durable {
        // The log is still written at each commit, so killing the server loses nothing.
        command.args([
            "--innodb-flush-log-at-trx-commit=2",
            "--innodb-flush-method=nosync",
            "--skip-innodb-doublewrite",
        ]);
        command.args([small_log, "--innodb-buffer-pool-size=64M", "--key-buffer-size=1M", "--loose-debug-no-sync"]);
        command.arg("--loose-aria-pagecache-buffer-size=4M");
    }
    if let Some(certificates) = &database.certificates {
        command.arg(format!("--ssl-ca={}", files::import(&certificates.ca(), home)?));
        command.arg(format!("--ssl-cert={}", files::import(&certificates.server_cert(), home)?));
        command.arg(format!("--ssl-key={}", files::import(&certificates.server_key(), home)?));
    } else if !is_mariadb {
        // MySQL would make its own certificate, and a proxy cannot look for patterns in encrypted requests.
        command.arg("--tls-version=");
    }
    command.args(&options.arguments);
    Ok(Daemon::new(command, Launch::UNPRIVILEGED, Signal::TERM, vec![port]))
}

pub(super) async fn create(database: &Database) -> Result<()> {
    let name = database.name();
    let demand = match database.options.tls {
        Tls::Off => "NONE",
        Tls::Server => "SSL",
        Tls::Mutual => "X509",
    };
    let statements = format!(
        "CREATE DATABASE {name};
         CREATE USER {name} IDENTIFIED BY '{PASSWORD}' REQUIRE {demand};
         GRANT ALL ON {name}.* TO {name}"
    );
    database.maintenance().await?.execute(&statements).await
}

/// The ids of clients' sessions in the database that `admin` is connected to.
pub(super) async fn sessions(admin: &mut Sql) -> Result<Vec<String>> {
    admin
        .column(&format!("SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND user <> '{ADMIN}'"))
        .await
}

pub(super) async fn size(database: &Database) -> Result<u64> {
    let mut admin = database.admin().await?;
    // The catalog's figures are estimates, renewed only now and then.
    for table in admin.column(TABLES).await? {
        admin.execute(&format!("ANALYZE TABLE {}", quoted(&table))).await?;
    }
    let total = "COALESCE(SUM(data_length + index_length), 0)";
    admin.number(&format!("SELECT {total} FROM information_schema.tables WHERE table_schema = DATABASE()")).await
}

/// Writes the statements that rebuild the tables, routines and triggers, as a JSON list.
pub(super) async fn backup(database: &Database, file: &Path) -> Result<()> {
    let mut admin = sql::connect_mysql(&database.admin_url(database.name())).await?;
    admin.query_drop("START TRANSACTION WITH CONSISTENT SNAPSHOT").await?;
    let mut statements = vec!["SET foreign_key_checks = 0, sql_mode = 'NO_AUTO_VALUE_ON_ZERO'".to_owned()];
    for table in admin.query::<String, _>(TABLES).await? {
        dump_table(&mut admin, &table, &mut statements).await?;
    }
    let programs =
        "SELECT routine_type, routine_name FROM information_schema.routines WHERE routine_schema = DATABASE()";
    let triggers = "SELECT 'TRIGGER', trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()
                    ORDER BY action_order";
    for listing in [programs, triggers] {
        for (kind, name) in admin.query::<(String, String), _>(listing).await? {
            let show = format!("{kind} {}", quoted(&name));
            statements.push(format!("SET sql_mode = '{}'", show_create(&mut admin, &show, 1).await?));
            // The owner's name is left out, so that the dump can be loaded into another database.
            let owner = format!("DEFINER={}@`%` ", quoted(database.name()));
            statements.push(show_create(&mut admin, &show, 2).await?.replace(&owner, ""));
        }
    }
    Ok(fs::write(file, serde_json::to_vec(&statements)?)?)
}

/// DDL is not transactional here, so the owner is locked out while the dump is loaded.
pub(super) async fn restore(database: &Database, file: &Path) -> Result<()> {
    let statements: Vec<String> = serde_json::from_slice(&fs::read(file)?)?;
    let (name, mut admin) = (database.name(), database.maintenance().await?);
    admin.execute(&format!("ALTER USER {name} ACCOUNT LOCK; CREATE DATABASE IF NOT EXISTS {name}; USE {name}")).await?;
    for session in sessions(&mut admin).await? {
        // This fails if the session has just ended by itself.
        let _ = admin.execute(&format!("KILL {session}")).await;
    }
    admin.execute(&format!("DROP DATABASE {name}; CREATE DATABASE {name}; USE {name}")).await?;
    for statement in statements {
        admin.execute(&statement).await?;
    }
    admin.execute(&format!("ALTER USER {name} ACCOUNT UNLOCK")).await
}

const TABLES: &str =
    "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'";

async fn dump_table(admin: &mut Conn, name: &str, statements: &mut Vec<String>) -> Result<()> {
    let table = quoted(name);
    statements.push(show_create(admin, &format!("TABLE {table}"), 1).await?);
    let stored = "SELECT column_name FROM information_schema.columns
                  WHERE table_schema = DATABASE() AND table_name = ? AND COALESCE(generation_expression, '') = ''";
    let columns = admin.exec_map(stored, (name,), |column: String| quoted(&column)).await?.join(",");
    let rows: Vec<Row> = admin.query(format!("SELECT {columns} FROM {table}")).await?;
    let mut rows = rows.into_iter().peekable();
    while rows.peek().is_some() {
        let mut insert = format!("INSERT INTO {table} ({columns}) VALUES ");
        while let Some(row) = rows.next_if(|_| insert.len() < STATEMENT_BYTES || insert.ends_with(' ')) {
            let values: Vec<_> = row.unwrap().iter().map(|value| value.as_sql(false)).collect();
            insert.push_str(&format!("({}),", values.join(",")));
        }
        insert.pop();
        statements.push(insert);
    }
    Ok(())
}

async fn show_create(admin: &mut Conn, what: &str, column: usize) -> Result<String> {
    let row: Option<Row> = admin.query_first(format!("SHOW CREATE {what}")).await?;
    row.and_then(|row| row.get_opt(column)?.ok()).with_context(|| format!("the server does not show {what}"))
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn server_program() -> Result<PathBuf> {
    let names = ["mariadbd", "mysqld"];
    files::chosen_program("EVENKEEL_TEST_MYSQL_BIN", &names)?
        .map_or_else(|| files::program(&names, "mariadb-server"), Ok)
}

fn mariadb_installer(server: &Path) -> Result<PathBuf> {
    let beside = server.with_file_name("mariadb-install-db");
    if beside.is_file() { Ok(beside) } else { files::program(&["mariadb-install-db"], "mariadb-server") }
}

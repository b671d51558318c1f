//! etcd servers and clusters.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::process::Signal;
use serde_json::Value;

use super::{Daemon, Database, Kind, PASSWORD, Tls, files};
use crate::process::{Launch, Port, Process};

impl Database {
    /// Runs `etcdctl` as root against a running member, and returns what it printed.
    pub async fn etcdctl(&self, arguments: &[&str]) -> Result<String> {
        self.require(Kind::Etcd)?;
        let (_, address) = running(self).into_iter().next().context("etcd is stopped")?;
        control(self, address, arguments).await
    }
}

pub(super) fn install(database: &Database) -> Result<Vec<Daemon>> {
    let (program, options) = (files::program(&["etcd"], "etcd-server")?, &database.options);
    let ports = (0..options.members).map(|_| Ok([Port::reserve()?, Port::reserve()?])).collect::<Result<Vec<_>>>()?;
    let peers: Vec<_> = ports.iter().map(|[_, peer]| peer.address()).collect();
    let scheme = if options.tls == Tls::Off { "http" } else { "https" };
    let daemons = ports.into_iter().enumerate().map(|(member, [client, peer])| {
        let mut command = files::command(&program, database.home());
        command.args(identity(member, &peers)).arg(format!("--listen-peer-urls=http://{}", peer.address()));
        command.arg(format!("--listen-client-urls={scheme}://{}", client.address()));
        command.arg(format!("--advertise-client-urls={scheme}://{}", client.address()));
        // The shortest lease is one and a half election time-outs, rounded up: here 1 s.
        command.args(["--heartbeat-interval=50", "--election-timeout=500", "--bcrypt-cost=4"]);
        // The gateway would hold a client connection of its own.
        command.args(["--enable-grpc-gateway=false", "--logger=zap", "--log-level=warn"]);
        if !options.durable {
            command.arg("--unsafe-no-fsync");
        }
        if let Some(certificates) = &database.certificates {
            command.arg("--cert-file").arg(certificates.server_cert()).arg("--key-file").arg(certificates.server_key());
            if options.tls == Tls::Mutual {
                command.args(["--client-cert-auth", "--trusted-ca-file"]).arg(certificates.ca());
            }
        }
        command.args(&options.arguments);
        Daemon::new(command, Launch::default(), Signal::TERM, vec![client, peer])
    });
    Ok(daemons.collect())
}

pub(super) async fn check_health(database: &Database, address: SocketAddr) -> Result<()> {
    // A refused etcdctl would back off for a second before its next try.
    tokio::net::TcpStream::connect(address).await?;
    control(database, address, &["get", "health"]).await.map(drop)
}

pub(super) async fn enable_auth(database: &Database) -> Result<()> {
    for (user, role) in [("root", "root"), (database.name(), "evenkeel")] {
        database.etcdctl(&["user", "add", &format!("{user}:{PASSWORD}")]).await?;
        database.etcdctl(&["role", "add", role]).await?;
        database.etcdctl(&["user", "grant-role", user, role]).await?;
    }
    database.etcdctl(&["role", "grant-permission", "evenkeel", "--prefix", "readwrite", "/evenkeel/"]).await?;
    database.etcdctl(&["auth", "enable"]).await.map(drop)
}

pub(super) async fn backup(database: &Database, file: &Path) -> Result<()> {
    database.etcdctl(&["snapshot", "save", &file.to_string_lossy()]).await.map(drop)
}

pub(super) async fn restore(database: &Database, file: &Path) -> Result<()> {
    let program = files::program(&["etcdutl", "etcdctl"], "etcd-client")?;
    let peers: Vec<_> = database.daemons.iter().map(|daemon| daemon.ports()[1].address()).collect();
    database.kill().await?;
    for member in 0..peers.len() {
        fs::remove_dir_all(database.home().join(format!("member{member}")))?;
        let mut command = files::command(&program, database.home());
        command.args(["snapshot", "restore"]).arg(file).args(identity(member, &peers));
        Process::run(&command, Launch::default()).await?;
    }
    database.boot().await
}

pub(super) async fn leads(database: &Database, address: SocketAddr) -> Result<bool> {
    status(database, address).await.map(|status| status["leader"] == status["header"]["member_id"])
}

pub(super) async fn size(database: &Database) -> Result<u64> {
    let leader = database.addresses[database.leader().await?];
    status(database, leader).await?["dbSize"].as_u64().context("etcd's status has no dbSize")
}

/// The arguments that starting and restoring a member have in common.
fn identity(member: usize, peers: &[SocketAddr]) -> [String; 4] {
    let cluster: Vec<_> =
        peers.iter().enumerate().map(|(member, peer)| format!("member{member}=http://{peer}")).collect();
    [
        format!("--name=member{member}"),
        format!("--data-dir=member{member}"),
        format!("--initial-advertise-peer-urls=http://{}", peers[member]),
        format!("--initial-cluster={}", cluster.join(",")),
    ]
}

fn running(database: &Database) -> Vec<(usize, SocketAddr)> {
    let started = database.daemons.iter().enumerate().filter(|(_, daemon)| daemon.is_started());
    started.map(|(member, daemon)| (member, daemon.address())).collect()
}

async fn status(database: &Database, address: SocketAddr) -> Result<Value> {
    let printed = control(database, address, &["endpoint", "status", "--write-out=json"]).await?;
    Ok(serde_json::from_str::<Value>(&printed)?[0]["Status"].clone())
}

async fn control(database: &Database, address: SocketAddr, arguments: &[&str]) -> Result<String> {
    let mut command = files::command(&files::program(&["etcdctl"], "etcd-client")?, database.home());
    command.args(["--dial-timeout=10s", "--command-timeout=30s"]);
    match &database.certificates {
        None => command.arg(format!("--endpoints=http://{address}")),
        Some(certificates) => {
            command
                .arg(format!("--endpoints=https://localhost:{}", address.port()))
                .arg("--cacert")
                .arg(certificates.ca());
            command.arg("--cert").arg(certificates.client_cert()).arg("--key").arg(certificates.client_key())
        }
    };
    if database.options.auth {
        command.arg(format!("--user=root:{PASSWORD}"));
    }
    Process::run(command.args(arguments), Launch::default()).await
}

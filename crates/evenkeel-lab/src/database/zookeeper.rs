//! ZooKeeper, alone or as an ensemble. Each of its ports can be bound to loopback.

use std::fmt::Write;
use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use zookeeper_client::{Client, Error};

use super::{Daemon, Database, Tls, files, jvm};
use crate::process::{Launch, Port};

pub(super) fn install(database: &Database) -> Result<Vec<Daemon>> {
    let (home, options) = (database.home(), &database.options);
    // The clients' port, a plain one for the lab where that has TLS, and the ensemble's two.
    let reserve = |_| (0..4).map(|_| Port::reserve()).collect::<Result<Vec<_>>>();
    let ports = (0..options.members).map(reserve).collect::<Result<Vec<_>>>()?;
    let mut shared = String::from(
        "tickTime=500\ninitLimit=20\nsyncLimit=4\nmaxSessionTimeout=40000\nmaxClientCnxns=0\npreAllocSize=64\n\
         admin.enableServer=false\nclientPortAddress=127.0.0.1\n",
    );
    shared += if options.durable { "" } else { "forceSync=no\n" };
    for (member, ports) in ports.iter().enumerate().filter(|_| options.members > 1) {
        writeln!(shared, "server.{}={}:{}", member + 1, ports[2].address(), ports[3].address().port())?;
    }
    shared += &tls_settings(database)?;

    let java = jvm::java(database)?;
    let daemon = |(member, ports): (usize, Vec<Port>)| {
        let (data, settings) = (home.join(jvm::data_directory(member)), format!("member{member}.cfg"));
        fs::create_dir(&data)?;
        fs::write(data.join("myid"), (member + 1).to_string())?;
        let (first, second) = (ports[0].address().port(), ports[1].address().port());
        let listen = match options.tls {
            Tls::Off => format!("clientPort={first}"),
            Tls::Server | Tls::Mutual => format!("secureClientPort={first}\nclientPort={second}"),
        };
        fs::write(home.join(&settings), format!("{shared}dataDir={}\n{listen}\n", data.display()))?;
        let mut command = files::command(Path::new(&java[0]), home);
        command
            .args(&java[1..])
            .args(["-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-Dzookeeper.jmx.log4j.disable=true"]);
        command.args(&options.arguments).arg("-cp").arg(jvm::installed("zookeeper")?.join("*"));
        command.args(["org.apache.zookeeper.server.quorum.QuorumPeerMain", &settings]);
        Ok(Daemon::new(command, Launch::default(), Signal::TERM, ports))
    };
    ports.into_iter().enumerate().map(daemon).collect()
}

/// `standalone`, `leader` or `follower`. It is an error if the member is not serving.
pub(super) async fn mode(database: &Database, daemon: &Daemon) -> Result<String> {
    let plain = daemon.ports()[usize::from(database.options.tls != Tls::Off)].address();
    let (mut socket, mut answer) = (tokio::net::TcpStream::connect(plain).await?, String::new());
    socket.write_all(b"srvr").await?;
    socket.read_to_string(&mut answer).await?;
    Ok(answer.lines().find_map(|line| line.strip_prefix("Mode: ")).with_context(|| answer.clone())?.to_owned())
}

pub(super) async fn footprint(address: SocketAddr, root: String) -> Result<(u64, u64)> {
    let client = Client::connect(&address.to_string()).await?;
    let (mut level, mut keys, mut bytes) = (vec![root], 0, 0);
    while !level.is_empty() {
        let read = |path: &String| {
            let children = client.get_children(path);
            async {
                match children.await {
                    Err(Error::NoNode) => Ok(None),
                    found => found.map(Some),
                }
            }
        };
        let found = try_join_all(level.iter().map(read)).await?;
        for (path, (children, stat)) in
            std::mem::take(&mut level).iter().zip(found).filter_map(|(p, it)| Some((p, it?)))
        {
            (keys, bytes) = (keys + 1, bytes + path.len() as u64 + stat.data_length as u64);
            level.extend(children.iter().map(|child| format!("{path}/{child}")));
        }
    }
    Ok((keys, bytes))
}

fn tls_settings(database: &Database) -> Result<String> {
    let Some(certificates) = &database.certificates else { return Ok(String::new()) };
    let identity = [fs::read(certificates.server_key())?, fs::read(certificates.server_cert())?].concat();
    fs::write(database.home().join("identity.pem"), identity)?;
    let clients = if database.options.tls == Tls::Mutual { "need" } else { "none" };
    Ok(format!(
        "secureClientPortAddress=127.0.0.1\nserverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\n\
         ssl.keyStore.location=identity.pem\nssl.trustStore.location={}\nssl.clientAuth={clients}\n\
         ssl.hostnameVerification=false\nfips-mode=false\n",
        certificates.ca().display()
    ))
}

//! HugeGraph's PD, alone or as three. It listens on every interface, so it runs in a network namespace.

mod client;

use std::fs;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use rustix::process::Signal;

pub(crate) use self::client::PdClient;
use super::network::Network;
use super::{Daemon, Database, Kind, jvm};
use crate::process::{Launch, Port};
use crate::wait::{Deadline, PATIENCE};

/// These are the namespace's own. Raft's are part of the data, so fixed ones let a backup go into any other PD.
const FIRST_RAFT_PORT: usize = 8610;
const FIRST_REST_PORT: usize = 8620;

const QUIET_LOG: &str = r#"<Configuration>
  <Appenders><Console name="out"><PatternLayout pattern="%level %msg%n%throwable{3}"/></Console></Appenders>
  <Loggers><Root level="ERROR"><AppenderRef ref="out"/></Root></Loggers>
</Configuration>"#;

impl Database {
    /// How many entries PD's Raft log has had, which is every write by its clients and by itself.
    pub async fn pd_writes(&self) -> Result<u64> {
        self.require(Kind::Pd)?;
        // On this signal, its Raft library describes itself in a new file.
        self.daemons[self.leader().await?].process()?.signal(Signal::USR2)?;
        let deadline = Deadline::new(PATIENCE, "PD to describe its log");
        loop {
            for entry in fs::read_dir(self.home())? {
                let path = entry?.path();
                if path.to_string_lossy().contains("node_describe")
                    && let Some((_, rest)) = fs::read_to_string(&path)?.split_once("lastCommittedIndex: ")
                    && let Some((index, _)) = rest.split_once('\n')
                {
                    fs::remove_file(path)?;
                    return index.trim().parse().context("PD's description has no index");
                }
            }
            deadline.pause("there is no whole node_describe file").await?;
        }
    }
}

pub(super) async fn install(database: &Database) -> Result<(Network, Vec<Daemon>)> {
    let (home, options) = (database.home(), &database.options);
    let (java, jar) = (jvm::java(database)?, jvm::installed("pd/hg-pd-service.jar")?);
    let (mut network, mut daemons) = (Network::start(home).await?, Vec::new());
    let peers: Vec<_> = (0..options.members).map(|member| format!("127.0.0.1:{}", FIRST_RAFT_PORT + member)).collect();
    fs::write(home.join("log4j2.xml"), QUIET_LOG)?;
    for (member, peer) in peers.iter().enumerate() {
        // The same inside as out, because PD tells its clients where the leader is.
        let port = Port::reserve()?;
        network.forward(port.address().port()).await?;
        fs::create_dir(home.join(jvm::data_directory(member)))?;
        let settings = [
            "spring.application.name=pd".to_owned(),
            "logging.config=log4j2.xml".to_owned(),
            "thread.pool.grpc.core=32".to_owned(),
            format!("grpc.port={}", port.address().port()),
            format!("server.port={}", FIRST_REST_PORT + member),
            format!("pd.data-path={}", jvm::data_directory(member)),
            format!("raft.address={peer}"),
            format!("raft.peers-list={}", peers.join(",")),
        ];
        let mut command = network.command(&java[0])?;
        // Verifying its classes is a good part of its start.
        command.args(&java[1..]).arg("-Xverify:none").args(settings.map(|setting| format!("-D{setting}")));
        command.args(&options.arguments).arg("-jar").arg(&jar);
        daemons.push(Daemon::new(command, Launch::default(), Signal::TERM, vec![port]));
    }
    Ok((network, daemons))
}

/// A write, for which a member needs a leader.
pub(super) async fn check_health(address: SocketAddr) -> Result<()> {
    let put = async { PdClient::connect(address).await?.put("health", "").await };
    // A follower never answers a request that it could not pass on.
    tokio::time::timeout(std::time::Duration::from_secs(3), put).await?
}

/// Only a leader takes a watch.
pub(super) async fn leads(address: SocketAddr) -> Result<bool> {
    Ok(PdClient::connect(address).await?.watch("health").await.is_ok())
}

pub(super) async fn footprint(address: SocketAddr, root: &str) -> Result<(u64, u64)> {
    let pairs = PdClient::connect(address).await?.scan(root).await?;
    Ok((pairs.len() as u64, pairs.iter().map(|(key, value)| (key.len() + value.len()) as u64).sum()))
}

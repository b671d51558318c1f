//! One connection to PostgreSQL, and the statements that are prepared on it.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::mpsc;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Connection, Notification, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::connection::{connect_error, error, standby};
use super::rows::column;
use crate::backend::address::Endpoint;
use crate::backend::faults::describe;
use crate::model::{Error, ErrorKind, Result};

pub(super) type Param<'a> = (&'a (dyn ToSql + Sync), Type);

pub(super) struct Session {
    pub(super) client: Client,
    /// `None` if a pooler may be in between, which would give each request another of the server's sessions.
    prepared: Option<Mutex<BTreeMap<&'static str, Statement>>>,
    /// The driver would otherwise wait for ever on a half-open connection.
    _driver: AbortOnDropHandle<()>,
}

impl Session {
    pub(super) async fn open(
        mut config: Config,
        Endpoint { host, port }: Endpoint,
        timeout: Duration,
        tls: MakeRustlsConnect,
        notifications: Option<mpsc::Sender<Notification>>,
    ) -> Result<Self> {
        config.host(&host).port(port);
        let is_unix_socket = host.starts_with('/');
        if is_unix_socket {
            return Self::drive(config.connect(tls).await.map_err(connect_error)?, notifications).inspect(None).await;
        }
        let mut opened = Err(Error::unavailable("the host has no address"));
        let addresses: Vec<_> = lookup_host((host.as_str(), port)).await.map_err(unreachable)?.collect();
        for &address in &addresses {
            let Ok(tls) = MakeTlsConnect::<TcpStream>::make_tls_connect(&mut tls.clone(), &host);
            let open = async {
                let socket = dial(address, addresses.len(), timeout).await.map_err(unreachable)?;
                socket.set_nodelay(true).map_err(unreachable)?;
                let own_address = socket.local_addr().map_err(unreachable)?;
                let connected = config.connect_raw(socket, tls).await.map_err(connect_error)?;
                Self::drive(connected, notifications.clone()).inspect(Some(own_address)).await
            };
            match open.await {
                Ok(session) => return Ok(session),
                // A server's refusal says more than another address's silence.
                Err(_) if opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::Incompatible) => {}
                Err(error) => opened = Err(error),
            }
        }
        opened
    }

    /// Runs a statement that is sent often, and spares the server from planning it each time where that is safe.
    pub(super) async fn query_often(&self, sql: &'static str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        let Some(prepared) = &self.prepared else { return self.client.query_typed(sql, params).await.map_err(error) };
        let (values, types): (Vec<_>, Vec<_>) = params.iter().cloned().unzip();
        let known = prepared.lock().get(sql).cloned();
        let statement = match known {
            Some(statement) => statement,
            None => {
                let statement = self.client.prepare_typed(sql, &types).await.map_err(error)?;
                prepared.lock().entry(sql).or_insert(statement).clone()
            }
        };
        self.client.query(&statement, &values).await.map_err(error)
    }

    /// Refuses a standby, and finds out whether statements may be prepared.
    async fn inspect(mut self, own_address: Option<SocketAddr>) -> Result<Self> {
        let sql = "SELECT pg_is_in_recovery(), inet_client_addr(), inet_client_port()";
        let row = self.client.query_typed_one(sql, &[]).await.map_err(connect_error)?;
        if column(&row, 0)? {
            return Err(standby());
        }
        // If the server sees this very socket at the other end, nothing stands in between.
        let seen = column::<Option<IpAddr>>(&row, 1)?.zip(column::<Option<i32>>(&row, 2)?);
        let is_direct = own_address.is_some_and(|own| seen == Some((own.ip(), own.port().into())));
        self.prepared = is_direct.then(Mutex::default);
        Ok(self)
    }

    fn drive<S, T>(
        (client, mut connection): (Client, Connection<S, T>),
        notifications: Option<mpsc::Sender<Notification>>,
    ) -> Self
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        #[expect(clippy::disallowed_methods, reason = "a driver's I/O is never simulated")]
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| connection.poll_message(context)).await {
                if let (AsyncMessage::Notification(notification), Some(sender)) = (message, &notifications) {
                    let _ = sender.try_send(notification);
                }
            }
        });
        Self { client, prepared: None, _driver: AbortOnDropHandle::new(driver) }
    }
}

/// Each of a host's addresses gets a share of its time, so that one which drops packets does not hide the others.
async fn dial(address: SocketAddr, addresses: usize, timeout: Duration) -> io::Result<TcpStream> {
    if addresses == 1 {
        return TcpStream::connect(address).await;
    }
    tokio::time::timeout(timeout.div_f64(addresses as f64), TcpStream::connect(address)).await?
}

fn unreachable(cause: io::Error) -> Error {
    Error::unavailable(describe(&cause))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use tokio::net::TcpSocket;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_silent_address_leaves_time_for_the_next() -> io::Result<()> {
        // Linux drops the packets of new connections while a listener's queue is full.
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let listener = socket.listen(0)?;
        let silent = listener.local_addr()?;
        let _queued = std::net::TcpStream::connect(silent)?;

        let timeout = Duration::from_secs(2);
        let dialled = tokio::time::timeout(timeout * 3 / 4, dial(silent, 2, timeout)).await?;
        assert_eq!(dialled.err().map(|error| error.kind()), Some(io::ErrorKind::TimedOut));
        Ok(())
    }
}

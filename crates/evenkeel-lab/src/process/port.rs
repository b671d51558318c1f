//! Loopback ports that stay free while their server is down.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};

use anyhow::{Result, bail};

/// A loopback TCP port that no other test takes while this value lives, whether or not anything listens on it.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number is the lock: it works across processes, and dies with its holder.
    _claim: UdpSocket,
}

impl Port {
    /// Picks a free port, below the range that the kernel gives to outgoing connections.
    pub fn reserve() -> Result<Self> {
        for _ in 0..1000 {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, fastrand::u16(12_000..32_000)));
            if let Ok(claim) = UdpSocket::bind(address)
                && TcpListener::bind(address).is_ok()
            {
                return Ok(Self { address, _claim: claim });
            }
        }
        bail!("found no free loopback port between 12000 and 32000")
    }

    /// `127.0.0.1` with this port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

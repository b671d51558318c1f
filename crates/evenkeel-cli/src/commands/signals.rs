//! The signals that steer a command which runs until it is told to stop.

use std::io;

/// The handlers are in place when this returns, so no signal is missed before the first poll.
#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}

/// Calls `reload` at each SIGHUP. It may block, and holds up nothing but the next call.
#[cfg(unix)]
pub fn on_hangup(reload: impl Fn() + Send + 'static) -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut hangups = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            tokio::task::block_in_place(&reload);
        }
    });
    Ok(())
}

#[cfg(windows)]
pub fn on_hangup(_reload: impl Fn() + Send + 'static) -> io::Result<()> {
    Ok(())
}

/// A terminal sends these to a client and its engine alike, and the client still needs the engine while it stops.
#[cfg(unix)]
pub fn ignore_terminal() -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    // A handler stays in place when its stream is dropped.
    [SignalKind::interrupt(), SignalKind::hangup(), SignalKind::quit()]
        .into_iter()
        .try_for_each(|it| signal(it).map(drop))
}

#[cfg(windows)]
pub fn ignore_terminal() -> io::Result<()> {
    // Here the signal is fatal again once nothing listens.
    tokio::signal::windows::ctrl_c().map(std::mem::forget)
}

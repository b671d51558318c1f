//! What the library logs at `info` and above, kept apart for each test by its runtime.

use std::io::{self, Write};
use std::sync::Once;

use parking_lot::Mutex;
use tokio::runtime::{Handle, Id};

static LINES: Mutex<Vec<(Id, String)>> = Mutex::new(Vec::new());

/// The lines that this test has logged since it last asked. The first call starts the recording.
pub fn take() -> Vec<String> {
    static START: Once = Once::new();
    START.call_once(|| {
        tracing_subscriber::fmt().with_env_filter("evenkeel=info").with_ansi(false).with_writer(|| Recorder).init()
    });
    let test = Handle::current().id();
    LINES.lock().extract_if(.., |(runtime, _)| *runtime == test).map(|(_, line)| line).collect()
}

struct Recorder;

impl Write for Recorder {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Ok(runtime) = Handle::try_current() {
            LINES.lock().push((runtime.id(), String::from_utf8_lossy(line).into_owned()));
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

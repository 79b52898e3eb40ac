//! How the stand-in hands Helmfile's calls of helm-diff to the `diff --helmfile` that started it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

/// Names a socket in a private folder.
pub const SOCKET_VARIABLE: &str = "HELM_DRIFT_HELMFILE_SOCKET";

#[derive(Serialize, Deserialize)]
pub struct DiffCall {
    /// Where relative paths start.
    pub folder: PathBuf,
    /// A command line of our `diff`.
    pub words: Vec<String>,
}

/// Returns once the preview is made, since Helmfile then deletes its values files.
pub fn send(socket: &str, words: Vec<String>) -> io::Result<()> {
    let folder = std::env::current_dir()?;
    let mut stream = UnixStream::connect(socket)?;
    stream.write_all(&serde_json::to_vec(&DiffCall { folder, words })?)?;
    stream.shutdown(Shutdown::Write)?;
    stream.read_to_end(&mut Vec::new()).map(drop)
}

/// The sender waits until the `stream` is dropped.
pub async fn receive(stream: &mut tokio::net::UnixStream) -> io::Result<DiffCall> {
    let mut json = Vec::new();
    stream.read_to_end(&mut json).await?;
    Ok(serde_json::from_slice(&json)?)
}

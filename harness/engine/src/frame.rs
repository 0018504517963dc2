//! How gpugate's processes cut a byte stream into messages.

use std::io::{self, Read, Write};

/// Sends `bytes` as one message.
pub fn send(to: impl Write, bytes: &[u8]) -> io::Result<()> {
    send_all(to, &[bytes])
}

/// Sends the messages in one write, so that their reader wakes once.
pub fn send_all(mut to: impl Write, messages: &[&[u8]]) -> io::Result<()> {
    let mut bytes = Vec::new();
    for message in messages {
        let length = u32::try_from(message.len()).map_err(io::Error::other)?;
        bytes.extend_from_slice(&length.to_le_bytes());
        bytes.extend_from_slice(message);
    }
    to.write_all(&bytes)
}

/// Receives one message.
pub fn receive(mut from: impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    from.read_exact(&mut bytes)?;
    Ok(bytes)
}

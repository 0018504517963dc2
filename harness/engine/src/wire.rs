//! The one format in which gpugate's processes talk to each other.
//!
//! A frame is three little-endian `u32`s, which are the protocol's version and the lengths of two
//! parts, followed by those parts: a message in JSON, and an attachment of raw bytes.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Raise this whenever a message, a plan file or a manifest changes its shape.
pub const PROTOCOL_VERSION: u32 = 1;

/// A message that has been received and not yet decoded.
#[derive(Debug)]
pub struct Frame {
    json: Vec<u8>,
    /// Bytes that JSON would only slow down or spoil, such as a test's output.
    pub attachment: Vec<u8>,
}

/// Sends a message in one write, so that its reader wakes once.
pub fn send(mut to: impl Write, message: &impl Serialize, attachment: &[u8]) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let length = |part: &[u8]| u32::try_from(part.len()).map_err(io::Error::other);
    let header = [PROTOCOL_VERSION, length(&json)?, length(attachment)?].map(u32::to_le_bytes);
    to.write_all(&[header.as_flattened(), &json, attachment].concat())
}

impl Frame {
    /// Receives one frame.
    pub fn receive(mut from: impl Read) -> io::Result<Self> {
        let mut header = [[0; 4]; 3];
        from.read_exact(header.as_flattened_mut())?;
        let [version, json_length, attachment_length] = header.map(u32::from_le_bytes);
        if version != PROTOCOL_VERSION {
            let message = "the other process has another version of gpugate";
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        let mut json = vec![0; json_length as usize + attachment_length as usize];
        from.read_exact(&mut json)?;
        Ok(Self { attachment: json.split_off(json_length as usize), json })
    }

    /// Its message.
    pub fn message<T: DeserializeOwned>(&self) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.json)?)
    }
}

#[cfg(test)]
mod tests {
    use super::{Frame, send};

    #[test]
    fn a_frame_comes_back_whole_or_not_at_all() {
        let mut bytes = Vec::new();
        send(&mut bytes, &(1, "two"), b"\xff\0").unwrap();
        let frame = Frame::receive(&bytes[..]).unwrap();
        assert_eq!(frame.message::<(u8, String)>().unwrap(), (1, "two".to_owned()));
        assert_eq!(frame.attachment, b"\xff\0");
        assert!(frame.message::<()>().is_err());
        assert!(Frame::receive(&bytes[..bytes.len() - 1]).is_err());
        bytes[0] += 1;
        assert!(Frame::receive(&bytes[..]).unwrap_err().to_string().contains("another version"));
    }
}

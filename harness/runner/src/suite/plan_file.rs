//! A suite on disk, indexed so that a test's process reads its own row and no other.
//!
//! The file is a count, then that many index entries sorted by key (the key's digest, and the
//! start and length of its value, as little-endian `u64`s), then the values.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gpugate_exec::{Context, Result, digest, replace_file};
use serde::de::DeserializeOwned;

use super::{Header, Listed, Row, Suite};

const ENTRY_SIZE: u64 = 24;

#[derive(Hash)]
enum Key<'a> {
    Header,
    World,
    Listing,
    Row(&'a str),
}

pub(crate) struct PlanFile {
    path: PathBuf,
    file: Mutex<File>,
    count: u64,
}

impl PlanFile {
    pub fn write(path: &Path, suite: &Suite) -> Result<()> {
        let values = || -> serde_json::Result<Vec<(u64, Vec<u8>)>> {
            let listing: Vec<Listed> = suite.rows.iter().map(Row::listed).collect();
            let mut values = vec![
                (digest(Key::Header), serde_json::to_vec(&suite.header)?),
                (digest(Key::World), suite.header.world.clone().into_bytes()),
                (digest(Key::Listing), serde_json::to_vec(&listing)?),
            ];
            for row in &suite.rows {
                values.push((digest(Key::Row(&row.name)), serde_json::to_vec(row)?));
            }
            Ok(values)
        };
        let mut values = values().context("write", path)?;
        values.sort_unstable_by_key(|(key, _)| *key);
        let mut bytes = (values.len() as u64).to_le_bytes().to_vec();
        let mut start = 8 + ENTRY_SIZE * values.len() as u64;
        for (key, value) in &values {
            let entry = [*key, start, value.len() as u64].map(u64::to_le_bytes);
            bytes.extend_from_slice(entry.as_flattened());
            start += value.len() as u64;
        }
        values.iter().for_each(|(_, value)| bytes.extend_from_slice(value));
        replace_file(path, &bytes)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).context("read", path)?;
        let count = read_number(&mut file).context("read", path)?;
        Ok(Self { path: path.to_owned(), file: Mutex::new(file), count })
    }

    pub fn header(&self) -> Result<Header> {
        let world = self.find(Key::World).context("read", &self.path)?.unwrap_or_default();
        Ok(Header { world: String::from_utf8_lossy(&world).into(), ..self.required(Key::Header)? })
    }

    pub fn listing(&self) -> Result<Vec<Listed>> {
        self.required(Key::Listing)
    }

    pub fn row(&self, name: &str) -> Result<Option<Row>> {
        Ok(self.get::<Row>(Key::Row(name))?.filter(|row| row.name == name))
    }

    fn required<T: DeserializeOwned>(&self, key: Key<'_>) -> Result<T> {
        self.get(key)?.ok_or(io::ErrorKind::InvalidData).context("read", &self.path)
    }

    fn get<T: DeserializeOwned>(&self, key: Key<'_>) -> Result<Option<T>> {
        let value = self.find(key).context("read", &self.path)?;
        value.map(|value| serde_json::from_slice(&value)).transpose().context("read", &self.path)
    }

    fn find(&self, key: Key<'_>) -> io::Result<Option<Vec<u8>>> {
        let (key, file) = (digest(key), &mut *self.file.lock().expect("no holder panics"));
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            file.seek(SeekFrom::Start(8 + ENTRY_SIZE * middle))?;
            match read_number(file)?.cmp(&key) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => {
                    let (start, length) = (read_number(file)?, read_number(file)?);
                    let mut value = vec![0; length as usize];
                    file.seek(SeekFrom::Start(start))?;
                    return file.read_exact(&mut value).map(|()| Some(value));
                }
            }
        }
        Ok(None)
    }
}

fn read_number(file: &mut File) -> io::Result<u64> {
    let mut bytes = [0; 8];
    file.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
}

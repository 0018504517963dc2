//! A suite on disk, indexed so that a test's process reads its own row and no other.
//!
//! The file is a count, then a hash table of that many slots (a key's digest, and the start and
//! length of its value, as little-endian `u64`s), then the values.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gpugate_engine::{Context, Result, digest, replace_file};
use gpugate_rules::Plan;
use serde::de::DeserializeOwned;

use super::{Header, Listed, Row, Suite};
use crate::message;

const SLOT_SIZE: u64 = 24;
const FREE: [u64; 3] = [0; 3];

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
    slots: u64,
    /// The plan that was read last, and its JSON. Most tests have the same.
    last_plan: Mutex<Option<(Vec<u8>, Plan)>>,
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
            for Row { name, index, is_tagged, ignored, plan } in &suite.rows {
                let value =
                    message::write(&(name, index, is_tagged, ignored), &serde_json::to_vec(plan)?);
                values.push((digest(Key::Row(name)), value));
            }
            Ok(values)
        };
        let values = values().context("write", path)?;
        let slots = 2 * values.len() as u64;
        let mut table = vec![FREE; slots as usize];
        let mut start = 8 + SLOT_SIZE * slots;
        for (key, value) in &values {
            let slot = slots_for(*key, slots).find(|&slot| table[slot as usize] == FREE);
            let slot = slot.expect("half of the slots stay free");
            table[slot as usize] = [*key, start, value.len() as u64];
            start += value.len() as u64;
        }
        let mut bytes = slots.to_le_bytes().to_vec();
        table.as_flattened().iter().for_each(|n| bytes.extend_from_slice(&n.to_le_bytes()));
        values.iter().for_each(|(_, value)| bytes.extend_from_slice(value));
        replace_file(path, &bytes)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).context("read", path)?;
        let [slots] = read_numbers(&mut file).context("read", path)?;
        Ok(Self {
            path: path.to_owned(),
            file: Mutex::new(file),
            slots,
            last_plan: Mutex::default(),
        })
    }

    pub fn header(&self) -> Result<Header> {
        let world = self.find(Key::World)?.unwrap_or_default();
        Ok(Header { world: String::from_utf8_lossy(&world).into(), ..self.required(Key::Header)? })
    }

    pub fn listing(&self) -> Result<Vec<Listed>> {
        self.required(Key::Listing)
    }

    pub fn row(&self, name: &str) -> Result<Option<Row>> {
        let Some(value) = self.find(Key::Row(name))? else { return Ok(None) };
        let parse = || -> io::Result<Row> {
            let ((name, index, is_tagged, ignored), plan) = message::read(&value)?;
            Ok(Row { name, index, is_tagged, ignored, plan: self.plan(plan)? })
        };
        Ok(Some(parse().context("read", &self.path)?).filter(|row| row.name == name))
    }

    fn plan(&self, json: &[u8]) -> io::Result<Plan> {
        let mut last = self.last_plan.lock().expect("no holder panics");
        let (_, plan) = match &mut *last {
            Some(known) if known.0 == json => known,
            other => other.insert((json.to_vec(), serde_json::from_slice(json)?)),
        };
        Ok(plan.clone())
    }

    fn required<T: DeserializeOwned>(&self, key: Key<'_>) -> Result<T> {
        let value = self.find(key)?.unwrap_or_default();
        serde_json::from_slice(&value).context("read", &self.path)
    }

    fn find(&self, key: Key<'_>) -> Result<Option<Vec<u8>>> {
        let (key, file) = (digest(key), &mut *self.file.lock().expect("no holder panics"));
        let mut look = || -> io::Result<_> {
            for slot in slots_for(key, self.slots) {
                file.seek(SeekFrom::Start(8 + SLOT_SIZE * slot))?;
                match read_numbers(file)? {
                    FREE => break,
                    [found, start, length] if found == key => {
                        let mut value = vec![0; length as usize];
                        file.seek(SeekFrom::Start(start))?;
                        return file.read_exact(&mut value).map(|()| Some(value));
                    }
                    _ => {}
                }
            }
            Ok(None)
        };
        look().context("read", &self.path)
    }
}

/// A key takes the first of these that is free.
fn slots_for(key: u64, count: u64) -> impl Iterator<Item = u64> {
    (key % count..count).chain(0..key % count)
}

fn read_numbers<const N: usize>(file: &mut File) -> io::Result<[u64; N]> {
    let mut bytes = [[0; 8]; N];
    file.read_exact(bytes.as_flattened_mut()).map(|()| bytes.map(u64::from_le_bytes))
}

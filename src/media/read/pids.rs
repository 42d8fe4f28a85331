//! Following a broadcast whose streams move to other PIDs.
//!
//! The packets and tables get the PIDs of the programme's first table back before FFmpeg sees them. Joining its
//! streams afterwards would lose frames: it holds a PID's last ones back until the file ends. The mapping depends
//! only on the first table and the current one, so it is the same after a seek.

use std::collections::{BTreeMap, BTreeSet};

use crate::media::av::ByteFilter;

const PACKET: usize = 188;
/// Blu-ray adds a time to each packet, and some recorders add error correction.
const STRIDES: [usize; 3] = [PACKET, 192, 204];
const SYNC: u8 = 0x47;
const NULL_PID: u16 = 0x1fff;
/// PIDs below this carry tables.
const FIRST_STREAM_PID: u16 = 0x20;
/// Descriptors that tell what a private stream holds: teletext, subtitles, AC-3, E-AC-3 and DTS.
const CODING_DESCRIPTORS: [u8; 5] = [0x56, 0x59, 0x6a, 0x7a, 0x7b];
const LANGUAGE_DESCRIPTOR: u8 = 0x0a;

/// Edits a transport stream. One whose tables never change passes as it is.
#[derive(Default)]
pub struct PidMap {
    stride: Option<usize>,
    /// By the PID of its table: the programme's number, or 0 if it is the only one.
    programmes: BTreeMap<u16, u16>,
    /// By PID.
    tables: BTreeMap<u16, Table>,
    /// By programme.
    first: BTreeMap<u16, Vec<Entry>>,
    /// By programme: the PID in the file, and the one that it becomes.
    moves: BTreeMap<u16, Vec<(u16, u16)>>,
    /// By the PID that FFmpeg sees.
    counters: BTreeMap<u16, Counter>,
    /// No table has come since a seek.
    is_lost: bool,
}

#[derive(Default)]
struct Table {
    /// The section that is arriving.
    partial: Vec<u8>,
    /// The last whole one, as it came and as it is passed on.
    original: Vec<u8>,
    edited: Vec<u8>,
}

/// A stream in a programme's table.
#[derive(Clone)]
struct Entry {
    pid: u16,
    coding: (u8, Option<u8>),
    language: Vec<u8>,
    /// Where its PID is in the section.
    offset: usize,
}

/// Keeps a PID's continuity counter steady across a change, which would otherwise look like damage.
struct Counter {
    source: u16,
    last: u8,
    /// Unknown after a change.
    shift: Option<u8>,
}

impl ByteFilter for PidMap {
    fn edit(&mut self, bytes: &mut [u8], is_end: bool) -> usize {
        let (mut at, needed) = (0, if is_end { PACKET } else { 3 * STRIDES[2] });
        while at + needed <= bytes.len() {
            let is_synced = |stride: &usize| (0..3).all(|n| bytes.get(at + n * stride).is_none_or(|&b| b == SYNC));
            self.stride = self.stride.filter(|_| bytes[at] == SYNC).or_else(|| STRIDES.into_iter().find(is_synced));
            if self.stride.is_some() {
                self.edit_packet(&mut bytes[at..at + PACKET]);
            }
            at += self.stride.unwrap_or(1);
        }
        at.min(bytes.len())
    }

    fn seek(&mut self, offset: i64) {
        let (programmes, first) = (std::mem::take(&mut self.programmes), std::mem::take(&mut self.first));
        *self = Self { is_lost: offset > 0 && !first.is_empty(), programmes, first, ..Self::default() };
    }
}

impl PidMap {
    fn edit_packet(&mut self, packet: &mut [u8]) {
        let (source, begins) = (pid(&packet[1..]), packet[1] & 0x40 != 0);
        if source == 0 || self.programmes.contains_key(&source) {
            let header = if packet[3] & 0x20 == 0 { 4 } else { 5 + usize::from(packet[4]) };
            return packet.get_mut(header..).into_iter().for_each(|data| self.edit_table(source, begins, data));
        }
        if source < FIRST_STREAM_PID || source == NULL_PID {
            return;
        }
        let listed = self.moves.values().flatten().find(|(from, _)| *from == source).map(|(_, to)| *to);
        let target = listed.unwrap_or(source);
        let count = packet[3] & 15;
        let counter = self.counters.entry(target).or_insert(Counter { source, last: count, shift: Some(0) });
        if counter.source != source && listed.is_some() && begins {
            (counter.source, counter.shift) = (source, None);
        }
        // FFmpeg would make a new stream of a PID that it meets before the table that moves it.
        let is_stray = self.is_lost && !self.first.values().flatten().any(|entry| entry.pid == source);
        if is_stray || counter.source != source {
            return set_pid(&mut packet[1..], NULL_PID);
        }
        let step = u8::from(packet[3] & 0x10 != 0);
        let shift = *counter.shift.get_or_insert((counter.last + step).wrapping_sub(count));
        counter.last = count.wrapping_add(shift) & 15;
        packet[3] = packet[3] & 0xf0 | counter.last;
        set_pid(&mut packet[1..], target);
    }

    /// A changed table that takes several packets is passed on half edited the first time, and fails its checksum.
    fn edit_table(&mut self, table_pid: u16, begins: bool, data: &mut [u8]) {
        let mut table = self.tables.remove(&table_pid).unwrap_or_default();
        let (rest, next) = match data.split_first_mut() {
            Some((&mut pointer, data)) if begins => data.split_at_mut(data.len().min(pointer.into())),
            _ => data.split_at_mut(data.len()),
        };
        if !table.partial.is_empty() {
            self.add_to_table(table_pid, &mut table, rest);
        }
        if begins {
            table.partial.clear();
            self.add_to_table(table_pid, &mut table, next);
        }
        self.tables.insert(table_pid, table);
    }

    fn add_to_table(&mut self, table_pid: u16, table: &mut Table, data: &mut [u8]) {
        let had = table.partial.len();
        table.partial.extend_from_slice(data);
        let size = table.partial.get(1..3).map_or(usize::MAX, |bytes| 3 + length(bytes));
        table.partial.truncate(size);
        let section = &table.partial;
        if section.len() == size && size >= 16 && *section != table.original && checksum(section) == 0 {
            // The last bit says that the table is in force, and not merely announced.
            let edited = match (section[0], section[5] & 1) {
                (0, 1) if table_pid == 0 => Some(self.read_programmes(section)),
                (2, 1) => Some(self.map_streams(table_pid, section)),
                _ => None,
            };
            if let Some(edited) = edited {
                (table.original, table.edited) = (section.clone(), edited);
            }
        }
        if had < section.len() && table.original.starts_with(section) {
            data[..section.len() - had].copy_from_slice(&table.edited[had..section.len()]);
        }
        if section.len() == size {
            table.partial.clear();
        }
    }

    fn read_programmes(&mut self, section: &[u8]) -> Vec<u8> {
        let entries = section[8..section.len() - 4].chunks_exact(4);
        let entries = entries.map(|entry| (pid(&entry[2..]), u16::from_be_bytes([entry[0], entry[1]])));
        self.programmes = entries.filter(|&(_, number)| number != 0).collect();
        if self.programmes.len() == 1 {
            self.programmes.values_mut().for_each(|number| *number = 0);
        }
        self.moves.retain(|programme, _| self.programmes.values().any(|listed| listed == programme));
        self.tables.clear();
        section.to_vec()
    }

    fn map_streams(&mut self, table_pid: u16, section: &[u8]) -> Vec<u8> {
        let is_alone = self.programmes.get(&table_pid) == Some(&0);
        let programme = if is_alone { 0 } else { u16::from_be_bytes([section[3], section[4]]) };
        let entries = entries(section);
        let targets = targets(self.first.entry(programme).or_insert_with(|| entries.clone()), &entries);
        let mut edited = section[..section.len() - 4].to_vec();
        for (entry, &target) in entries.iter().zip(&targets) {
            set_pid(&mut edited[entry.offset..], target);
            if pid(&section[8..]) == entry.pid {
                set_pid(&mut edited[8..], target);
            }
        }
        edited.extend(checksum(&edited).to_be_bytes());
        let moves: Vec<_> = entries.iter().map(|entry| entry.pid).zip(targets).collect();
        if self.moves.insert(programme, moves.clone()).is_some_and(|before| before != moves) {
            self.counters.values_mut().for_each(|counter| counter.shift = None);
        }
        self.is_lost = false;
        edited
    }
}

fn entries(section: &[u8]) -> Vec<Entry> {
    let (mut entries, mut at) = (Vec::new(), 12 + length(&section[10..]));
    while at + 5 <= section.len() - 4 {
        let end = at + 5 + length(&section[at + 3..]);
        // MPEG-1 and MPEG-2 share their decoders.
        let kind = if matches!(section[at], 2 | 4) { section[at] - 1 } else { section[at] };
        let mut entry = Entry { pid: pid(&section[at + 1..]), coding: (kind, None), language: vec![], offset: at + 1 };
        let mut descriptors = section.get(at + 5..end).unwrap_or_default();
        while let [tag, size, rest @ ..] = descriptors
            && let Some((body, rest)) = rest.split_at_checked((*size).into())
        {
            entry.coding.1 = entry.coding.1.or((kind == 6 && CODING_DESCRIPTORS.contains(tag)).then_some(*tag));
            entry.language.extend(body.iter().take(3).filter(|_| *tag == LANGUAGE_DESCRIPTOR));
            descriptors = rest;
        }
        entries.push(entry);
        at = end;
    }
    entries
}

/// The PID that each stream gets: that of the stream in the first table that it continues, or else one of its own.
fn targets(first: &[Entry], now: &[Entry]) -> Vec<u16> {
    let rules: [fn(&Entry, &Entry) -> bool; 3] = [
        |old, new| old.pid == new.pid,
        |old, new| old.language == new.language,
        |old, new| old.language.is_empty() || new.language.is_empty(),
    ];
    let (mut targets, mut taken) = (vec![None; now.len()], BTreeSet::new());
    for rule in rules {
        for (new, target) in now.iter().zip(&mut targets).filter(|(_, target)| target.is_none()) {
            let old = first.iter().find(|old| old.coding == new.coding && rule(old, new) && taken.insert(old.pid));
            *target = old.map(|old| old.pid);
        }
    }
    let own = |new: &Entry| if first.iter().any(|old| old.pid == new.pid) { 0x1e00 | new.pid & 0xff } else { new.pid };
    now.iter().zip(targets).map(|(new, target)| target.unwrap_or_else(|| own(new))).collect()
}

fn pid(bytes: &[u8]) -> u16 {
    u16::from_be_bytes([bytes[0], bytes[1]]) & 0x1fff
}

fn set_pid(bytes: &mut [u8], pid: u16) {
    (bytes[0], bytes[1]) = (bytes[0] & 0xe0 | (pid >> 8) as u8, pid as u8);
}

fn length(bytes: &[u8]) -> usize {
    usize::from(pid(bytes) & 0xfff)
}

/// MPEG-2's CRC-32, which is zero over a section that is whole. It is the usual one with all bits in reverse.
fn checksum(bytes: &[u8]) -> u32 {
    !crc32fast::hash(&bytes.iter().map(|byte| byte.reverse_bits()).collect::<Vec<_>>()).reverse_bits()
}

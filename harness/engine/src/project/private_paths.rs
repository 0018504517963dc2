//! Keeps absolute paths out of records, since their folders may name a user or a host.

use gpugate_rules::{Outcome, Record};

const SEPARATORS: [char; 2] = ['/', '\\'];
/// Paths in these folders stay whole, as they say which driver or device is meant.
const SYSTEM_FOLDERS: [&str; 6] = ["/dev/", "/proc/", "/sys/", "/usr/", "/lib", "/opt/"];

/// Takes the folders out of the texts that gpugate wrote itself. A test's own words stay as they are.
pub(super) fn hide_private_paths(record: &mut Record) {
    let texts: Vec<&mut String> = match record {
        Record::Result(result) => match &mut result.judgement.outcome {
            Outcome::NotRun(text) | Outcome::MachineFailure(text) => {
                result.judgement.notes.iter_mut().chain([text]).collect()
            }
            _ => result.judgement.notes.iter_mut().collect(),
        },
        Record::Problem(problem) => vec![&mut problem.text],
        Record::Seal(seal) => seal.complaints.iter_mut().collect(),
        _ => return,
    };
    texts.into_iter().for_each(|text| *text = without_folders(text));
}

/// `text`, with each absolute path cut down to its last part.
pub(crate) fn without_folders(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some(start) = path_start(text) {
        kept += &text[..start];
        let (path, rest) = text[start..].split_at(path_length(&text[start..]));
        let is_private = !SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
        match path.rfind(SEPARATORS) {
            Some(last) if is_private && last > 0 => kept.extend(["...", &path[last..]]),
            _ => kept += path,
        }
        text = rest;
    }
    kept + text
}

fn path_start(text: &str) -> Option<usize> {
    let starts_word =
        |at: usize| at == 0 || text[..at].ends_with([' ', '\n', '`', '"', '\'', '(', '=']);
    text.char_indices().map(|(at, _)| at).find(|&at| match text.as_bytes()[at..] {
        [b'/', next, ..] => next != b' ' && starts_word(at),
        [drive, b':', b'\\' | b'/', ..] => drive.is_ascii_alphabetic() && starts_word(at),
        [b'\\', b'\\', ..] => starts_word(at),
        _ => false,
    })
}

/// A space ends a path, unless the next word is the rest of a folder's name.
fn path_length(text: &str) -> usize {
    let end = text.find(['\n', '`', '"', '\'', ')']).unwrap_or(text.len());
    let mut words = text[..end].split(' ');
    let first = words.next().unwrap_or_default();
    let goes_on = |word: &&str| word.contains(SEPARATORS) && path_start(word) != Some(0);
    first.len() + words.take_while(goes_on).map(|word| word.len() + 1).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::without_folders;

    #[test]
    fn only_the_last_part_of_a_private_path_is_kept() {
        for (text, expected) in [
            ("cannot lock /tmp/gpugate-7/a.lock: denied", "cannot lock .../a.lock: denied"),
            ("`/home/ann lee/bin/t` and /home/ann/u", "`.../t` and .../u"),
            (r"cannot read C:\Users\Ann Lee\t.exe: gone", r"cannot read ...\t.exe: gone"),
            (r"cannot read \\?\C:\Users\ann\t.exe", r"cannot read ...\t.exe"),
        ] {
            assert_eq!(without_folders(text), expected);
        }
        for text in ["ci/machines/t4.json", "see https://a.test/1", "1 / 2", "open /dev/nvidia0"] {
            assert_eq!(without_folders(text), text);
        }
    }
}

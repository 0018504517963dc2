//! Counts and lists, in words.

/// `1 test` or `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `most` items, and how many more there are: `a, b and 3 more`.
pub fn first_few<T: AsRef<str>>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let first = Vec::from_iter(items.by_ref().take(most).map(|item| item.as_ref().to_owned()));
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// `text`, or its first `most` bytes and a mark that there is more.
pub fn cut_short(mut text: String, most: usize) -> String {
    if text.len() > most {
        text.replace_range(text.floor_char_boundary(most).., "…");
    }
    text
}

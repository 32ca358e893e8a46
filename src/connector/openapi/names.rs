//! Helpers for names: their words, conversion to snake case, and numbering of duplicates.

/// ASCII words joined by `_`: `getHTTPStatus` and `get/http-status` both give `get_http_status`.
pub(super) fn snake_case(text: &str) -> String {
    let mut name = String::new();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()).map(str::as_bytes) {
        let is_lower = |index: usize| word.get(index).is_some_and(u8::is_ascii_lowercase);
        for (index, letter) in word.iter().enumerate() {
            // The `s` of `IDs` starts no word.
            let starts_word = || is_lower(index + 1) && (word[index + 1] != b's' || is_lower(index + 2));
            let is_hump = || letter.is_ascii_uppercase() && (!word[index - 1].is_ascii_uppercase() || starts_word());
            if !name.is_empty() && (index == 0 || is_hump()) {
                name.push('_');
            }
            name.push(letter.to_ascii_lowercase().into());
        }
    }
    name
}

/// The words of a name, in lower case.
pub(super) fn words(text: &str) -> Vec<String> {
    snake_case(text).split_terminator('_').map(String::from).collect()
}

/// Whether `word` is in a list of words that are separated by spaces.
pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Returns the first of `wanted`, `wanted_2`, `wanted_3` and so on that is not taken.
pub(super) fn unique(wanted: &str, mut is_taken: impl FnMut(&str) -> bool) -> String {
    let mut names = std::iter::once(wanted.into()).chain((2_usize..).map(|number| format!("{wanted}_{number}")));
    names.find(|name: &String| !is_taken(name)).unwrap_or_default()
}

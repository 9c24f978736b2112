//! Turns an entry's name into the name of a file under the prefix.

/// Returns `None` for a folder. The error completes the sentence "Entry X …".
pub fn clean_name(name: &str) -> Result<Option<String>, &'static str> {
    clean(name, &['/', '\\'])
}

/// The same for a name that was not UTF-8, and has been read as CP437. In the code pages of Japan and China, a backslash
/// after a byte outside ASCII may be the second half of a character, so there it separates nothing.
pub(crate) fn clean_legacy_name(name: &str) -> Result<Option<String>, &'static str> {
    let before = std::iter::once('/').chain(name.chars());
    let slashed = name.chars().zip(before).map(|(c, before)| if c == '\\' && before.is_ascii() { '/' } else { c });
    clean(&slashed.collect::<String>(), &['/'])
}

fn clean(name: &str, separators: &[char]) -> Result<Option<String>, &'static str> {
    if name.contains('\0') {
        return Err("has a NUL in its name");
    }
    let mut cleaned = String::with_capacity(name.len());
    for segment in name.split(separators) {
        match segment {
            "" | "." => {}
            ".." => {
                return Err(
                    "has \"..\" in its path. Zip the site from inside its folder, as in `cd dist && zip -r ../site.zip .`",
                );
            }
            _ => {
                if !cleaned.is_empty() {
                    cleaned.push('/');
                }
                cleaned.push_str(segment);
            }
        }
    }
    Ok((!cleaned.is_empty() && !name.ends_with(separators)).then_some(cleaned))
}

//! Turns an entry's name into the name of a file under the prefix.

/// Returns `None` for a folder. The error completes the sentence "Entry X …".
pub fn clean_name(name: &str) -> Result<Option<String>, &'static str> {
    if name.contains('\0') {
        return Err("has a NUL in its name");
    }
    let mut cleaned = String::with_capacity(name.len());
    for segment in name.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => return Err("has \"..\" in its path"),
            _ => {
                if !cleaned.is_empty() {
                    cleaned.push('/');
                }
                cleaned.push_str(segment);
            }
        }
    }
    Ok((!cleaned.is_empty() && !name.ends_with(['/', '\\'])).then_some(cleaned))
}

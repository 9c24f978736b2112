//! Turns the bytes that an editor saved into text.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Takes UTF-8 and UTF-16, with or without a byte-order mark. A legacy code page cannot be told from the bytes, and a
/// guess would put wrong characters into headers, so it is refused.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (encoding, mark) = match (Encoding::for_bom(bytes), bytes) {
        (_, [0xFF, 0xFE, 0, 0, ..] | [0, 0, ..] | [_, 0, 0, 0, ..]) => {
            return Err("it is UTF-32, or no text. Save it as UTF-8".to_owned());
        }
        (Some(marked), _) => marked,
        (None, [0, _, ..]) => (UTF_16BE, 0),
        (None, [_, 0, ..]) => (UTF_16LE, 0),
        (None, _) => (UTF_8, 0),
    };
    let (text, has_errors) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if has_errors {
        let line = 1 + text.chars().take_while(|&c| c != char::REPLACEMENT_CHARACTER).filter(|&c| c == '\n').count();
        return Err(format!("line {line} is not valid {}. Save the file as UTF-8", encoding.name()));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

//! The standard forms in which two headers carry text that is not ASCII. S3 cannot check the signature of raw text.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// What RFC 8187 lets stand in an extended parameter, short of the rarer marks.
const IN_PARAMETER: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Percent-encodes what is not ASCII, and leaves the rest as it was typed.
pub fn in_url(url: &str) -> String {
    utf8_percent_encode(url, &AsciiSet::EMPTY).to_string()
}

/// Turns `filename="é"` into `filename*=UTF-8''%C3%A9`. Text outside the value of a parameter has no such form, and stays.
pub fn in_disposition(header: &str) -> String {
    if header.is_ascii() {
        return header.to_owned();
    }
    let fields = fields(header);
    let is_given = |name: &str| {
        let mut names = fields.iter().filter_map(|field| field.split_once('=')?.0.trim_end().strip_suffix('*'));
        names.any(|extended| extended.eq_ignore_ascii_case(name))
    };
    let encode = |field: &&str| match field.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
        Some((name, value)) if !value.is_ascii() && name.ends_with('*') => Some(format!("{name}={}", in_url(value))),
        // A browser prefers the extended parameter, and there may be only one.
        Some((name, value)) if !value.is_ascii() => {
            (!is_given(name)).then(|| format!("{name}*=UTF-8''{}", utf8_percent_encode(&unquoted(value), IN_PARAMETER)))
        }
        _ => Some((*field).to_owned()),
    };
    fields.iter().filter_map(encode).collect::<Vec<_>>().join("; ")
}

/// Splits at each semicolon that is not between quotes.
fn fields(header: &str) -> Vec<&str> {
    let (mut quoted, mut escaped) = (false, false);
    let is_separator = |c: char| {
        quoted ^= c == '"' && !escaped;
        escaped = quoted && c == '\\' && !escaped;
        c == ';' && !quoted
    };
    header.split(is_separator).map(str::trim).filter(|field| !field.is_empty()).collect()
}

fn unquoted(value: &str) -> String {
    let Some(inner) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else { return value.to_owned() };
    let mut chars = inner.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) })).collect()
}

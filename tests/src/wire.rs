//! Small pieces of HTTP that the services share.

use std::time::SystemTime;

use http::StatusCode;
use percent_encoding::percent_decode_str;
use s3s::dto::{Timestamp, TimestampFormat};

pub(crate) type Reply = http::Response<s3s::Body>;

pub(crate) fn reply(status: u16, content_type: &'static str, body: impl Into<s3s::Body>) -> Reply {
    let mut reply = Reply::new(body.into());
    *reply.status_mut() = StatusCode::from_u16(status).expect("a valid status");
    reply.headers_mut().insert("content-type", http::HeaderValue::from_static(content_type));
    reply
}

pub(crate) fn with_header(mut reply: Reply, name: &'static str, value: &str) -> Reply {
    reply.headers_mut().insert(name, value.parse().expect("a valid header value"));
    reply
}

pub(crate) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Parses a query string or a form.
pub(crate) fn parse_query(query: &str) -> Vec<(String, String)> {
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.map(|(name, value)| (decode(&name.replace('+', " ")), decode(&value.replace('+', " ")))).collect()
}

/// An XML element that holds text.
pub(crate) fn element(name: &str, text: &str) -> String {
    format!("<{name}>{}</{name}>", quick_xml::escape::escape(text))
}

pub(crate) fn iso_time(time: SystemTime) -> String {
    let mut text = Vec::new();
    Timestamp::from(time).format(TimestampFormat::DateTime, &mut text).expect("the time can be written");
    String::from_utf8_lossy(&text).into_owned()
}

/// A random id in the shape of a UUID.
pub(crate) fn new_id() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

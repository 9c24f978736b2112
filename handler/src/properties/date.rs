//! The date of `expires`, in the forms that the CDK's handler takes.

use std::ops::RangeInclusive;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

/// The years 1 to 9999, which an HTTP date can hold.
const POSSIBLE: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;

/// A day and a month in digits alone come only after the year, since any other order is ambiguous.
const DAYS: [&str; 7] = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %B %Y", "%d-%B-%Y", "%B %d %Y", "%B %d, %Y"];
const TIMES: [&str; 3] = ["%H:%M:%S%.f", "%H:%M", "%H%M%S"];

/// Returns seconds since the epoch. A bare number is that already, and a time without a zone is in UTC.
pub(super) fn parse(text: &str) -> Option<i64> {
    let text = text.trim();
    // The day of the week adds nothing, and people get it wrong.
    let weekday = text.split_once(", ").filter(|(first, _)| first.chars().all(char::is_alphabetic));
    let text = weekday.map_or(text, |(_, rest)| rest);
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number as i64);
    let http = || DateTime::parse_from_rfc2822(text).ok().map(|time| time.timestamp());
    let spelled = || DAYS.iter().find_map(|day| on_day(text, day));
    number.or_else(http).or_else(spelled).filter(|seconds| POSSIBLE.contains(seconds))
}

fn on_day(text: &str, day: &str) -> Option<i64> {
    let plain = ["UTC", "GMT", "Z", "z"].iter().find_map(|zone| text.strip_suffix(zone)).unwrap_or(text).trim_end();
    let mut formats = TIMES.iter().flat_map(|time| ["T", "t", " "].map(|joint| format!("{day}{joint}{time}")));
    let timed = formats.find_map(|format| {
        let zoned = DateTime::parse_from_str(text, &format!("{format} %#z")).map(|time| time.naive_utc());
        zoned.or_else(|_| NaiveDateTime::parse_from_str(plain, &format)).ok()
    });
    let midnight = || NaiveDate::parse_from_str(plain, day).ok().map(|date| date.and_time(NaiveTime::MIN));
    timed.or_else(midnight).map(|time| time.and_utc().timestamp())
}

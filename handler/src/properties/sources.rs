//! Joins the parallel lists that describe the sources.

use std::collections::BTreeMap;
use std::mem::take;

use serde_json::Value;

use super::checks::{at_most, bucket_name};
use super::encoding::Encoding;
use super::raw::{MarkersConfig, Properties};
use super::scalars::{Map, Text, flag, given};
use super::{Location, SourceSpec, clean_name};
use crate::cloud::{Arn, ObjectName};
use crate::run::{Error, MAX_INLINE_FILES, MAX_SOURCES, Result};

pub fn sources(raw: &mut Properties) -> Result<Vec<SourceSpec>> {
    let (buckets, keys) = (take(&mut raw.source_bucket_names).0, take(&mut raw.source_object_keys).0);
    let layers = take(&mut raw.source_layers).0;
    let (objects, all) = (keys.len(), keys.len() + layers.len());
    at_most("SourceObjectKeys", "sources", all, MAX_SOURCES)?;
    if buckets.len() != objects {
        let problem =
            format!("it has {} items and SourceObjectKeys has {objects}; they pair by position", buckets.len());
        return Err(Error::property("SourceBucketNames", problem));
    }
    for (path, count, most) in [
        ("SourceVersionIds", raw.source_version_ids.0.len(), objects),
        ("DestinationFileNames", raw.destination_file_names.0.len(), objects),
        ("SourceMarkers", raw.source_markers.0.len(), all),
    ] {
        if count > most {
            return Err(Error::property(path, format!("it has {count} items for {most} sources")));
        }
    }

    let extract = flag(raw.extract, true);
    let mut versions = take(&mut raw.source_version_ids).0.into_iter();
    let mut names = take(&mut raw.destination_file_names).0.into_iter();
    let mut specs = Vec::with_capacity(all);
    for (at, (Text(bucket), Text(key))) in buckets.into_iter().zip(keys).enumerate() {
        let bucket = bucket_name(&format!("SourceBucketNames[{at}]"), bucket)?;
        let base_name = key.rsplit('/').next().unwrap_or_default();
        if key.is_empty() {
            let problem = "it names no object. A folder ends in /, and a lone / is the whole bucket";
            return Err(Error::property(format!("SourceObjectKeys[{at}]"), problem));
        }
        let (is_folder, version) = (base_name.is_empty(), given(versions.next()));
        if is_folder && version.is_some() {
            return Err(Error::property(
                format!("SourceVersionIds[{at}]"),
                format!("the folder {key:?} has no version"),
            ));
        }
        let path = format!("DestinationFileNames[{at}]");
        let file_name = match given(names.next()) {
            Some(_) if is_folder => return Err(Error::property(path, "a folder's files keep their names")),
            Some(_) if extract => return Err(Error::property(path, "it applies only with Extract: false")),
            Some(name) => file_name(&path, &name)?,
            None => base_name.to_owned(),
        };
        let location = Location::Object(ObjectName { bucket, key, version });
        specs.push(SourceSpec { location, extract, file_name, markers: BTreeMap::new() });
    }
    for (at, Text(arn)) in layers.into_iter().enumerate() {
        if Arn::parse(&arn).is_none() || !arn.contains(":layer:") {
            return Err(Error::property(format!("SourceLayers[{at}]"), format!("{arn:?} is no layer version ARN")));
        }
        let location = Location::Layer(arn);
        specs.push(SourceSpec { location, extract: true, file_name: String::new(), markers: BTreeMap::new() });
    }

    let mut configs = take(&mut raw.source_markers_config).0.into_iter();
    for (at, (spec, values)) in specs.iter_mut().zip(take(&mut raw.source_markers).0).enumerate() {
        let encoded = substitutions(at, values, &configs.next().unwrap_or_default())?;
        if spec.extract {
            spec.markers = encoded;
        }
    }
    Ok(specs)
}

pub fn files(files: Map<Text>) -> Result<BTreeMap<String, String>> {
    at_most("Files", "files", files.0.len(), MAX_INLINE_FILES)?;
    let check =
        |(name, text): (String, String)| Ok((file_name(&format!("Files.{}", name.escape_debug()), &name)?, text));
    files.texts().into_iter().map(check).collect()
}

fn file_name(path: &str, name: &str) -> Result<String> {
    let cleaned = clean_name(name).and_then(|name| name.ok_or("names a folder"));
    // The advice that may follow the problem is about zips.
    cleaned.map_err(|problem| {
        Error::property(path, format!("{name:?} {}", problem.split(". Zip").next().unwrap_or(problem)))
    })
}

fn substitutions(at: usize, values: Map<Value>, config: &MarkersConfig) -> Result<BTreeMap<String, String>> {
    let default = if flag(config.json_escape, false) { Encoding::UnquotedJson } else { Encoding::Literal };
    let encode = |(text, value): (String, Value)| {
        let fail = |problem| Error::property(format!("SourceMarkers[{at}].{}", text.escape_debug()), problem);
        if text.is_empty() {
            return Err(fail("the text to replace is empty"));
        }
        let encoded = config.marker_encodings.0.get(&text).unwrap_or(&default).encode(&value);
        let encoded = encoded.ok_or_else(|| fail("expected a text; a list or map needs a JSON encoding"))?;
        Ok((text, encoded))
    };
    values.0.into_iter().map(encode).collect()
}

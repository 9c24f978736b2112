//! What S3 allows in a tag, and the object tags that are ours.

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

/// The key of the object tag that says which deployments name the object.
pub(crate) const RECORD_TAG: &str = "cr-owners";

/// The key of the object tag that says when a release dropped the object.
pub(crate) const DROPPED_TAG: &str = "cr-dropped";

/// Whether S3 takes `text` as a tag's key or value of at most `limit` characters.
pub fn is_tag_text(text: &str, limit: usize) -> bool {
    use GeneralCategoryGroup::{Letter, Number, Separator};
    let allowed = |c: char| matches!(c.general_category_group(), Letter | Number | Separator) || "_.:/=+-@".contains(c);
    text.encode_utf16().count() <= limit && text.chars().all(allowed)
}

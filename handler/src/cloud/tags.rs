//! What S3 allows in a tag, and the one object tag that is ours.

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

/// The key of the object tag that says which deployments name the object.
pub(crate) const RECORD_TAG: &str = "cr-owners";

/// Whether S3 takes `text` as a tag's key or value of at most `limit` characters.
pub fn is_tag_text(text: &str, limit: usize) -> bool {
    use GeneralCategoryGroup::{Letter, Number, Separator};
    let allowed = |c: char| matches!(c.general_category_group(), Letter | Number | Separator) || "_.:/=+-@".contains(c);
    text.encode_utf16().count() <= limit && text.chars().all(allowed)
}

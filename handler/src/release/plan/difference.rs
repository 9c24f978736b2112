//! How two releases differ, going by their archives' directories.

use super::Plan;
use crate::properties::Deployment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Difference {
    Added,
    Removed,
    /// The size or the CRC-32 differs.
    Bytes,
    /// The file is the same before substitution, and the values for it differ.
    Substitutions,
    Headers,
}

impl Plan {
    /// The keys that differ between an `earlier` release and this one, whose properties are `deployment`.
    pub fn differences(
        &self,
        deployment: &Deployment,
        earlier: Option<(&Self, &Deployment)>,
    ) -> Vec<(String, Difference)> {
        let difference = |at: usize| {
            let name = self.entries.name(at);
            let Some((plan, properties, Ok(was))) = earlier.map(|(plan, it)| (plan, it, plan.entries.find(name)))
            else {
                return Some(Difference::Added);
            };
            if self.content(at, deployment) != plan.content(was, properties) {
                Some(Difference::Bytes)
            } else if self.substituted_pairs(at) != plan.substituted_pairs(was) {
                Some(Difference::Substitutions)
            } else {
                (self.headers(at) != plan.headers(was)).then_some(Difference::Headers)
            }
        };
        let mut differences: Vec<_> =
            (0..self.entries.len()).filter_map(|at| Some((self.key(at), difference(at)?))).collect();
        if let Some((plan, _)) = earlier {
            let removed = (0..plan.entries.len()).filter(|&at| self.entries.find(plan.entries.name(at)).is_err());
            differences.extend(removed.map(|at| (plan.key(at), Difference::Removed)));
        }
        differences
    }

    /// The size and the CRC-32 of a file. A source that is copied whole has only its ETag.
    fn content(&self, at: usize, deployment: &Deployment) -> (u64, Result<u32, String>) {
        let extent = &self.entries[at].extent;
        let inline = || deployment.files.get(self.entries.name(at)).map(|text| crc32fast::hash(text.as_bytes()));
        (extent.size, extent.declared_crc32().or_else(inline).ok_or_else(|| self.data(at).etag().to_owned()))
    }
}

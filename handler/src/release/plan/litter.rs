//! Files that find their way into a build, and that nobody means to publish.

/// The names of such folders, and of such files.
const FOLDERS: [&str; 2] = [".git", "__MACOSX"];
const FILES: [&str; 5] = [".DS_Store", ".env", ".env.local", ".env.development", ".env.production"];

/// One warning for each kind, with its first example.
pub fn warnings<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut found: Vec<(String, &str)> = Vec::new();
    for name in names {
        let (folders, file) = name.rsplit_once('/').unwrap_or(("", name));
        let folder = folders.split('/').find(|folder| FOLDERS.contains(folder));
        let pattern = folder.map(|folder| format!("*{folder}/*")).or(FILES.contains(&file).then(|| format!("*{file}")));
        found.extend(pattern.filter(|pattern| found.iter().all(|(known, _)| known != pattern)).map(|it| (it, name)));
    }
    let warning = |(pattern, name)| {
        format!("{name:?} is about to be published. To keep such files out, add {pattern:?} to Exclude")
    };
    found.into_iter().map(warning).collect()
}

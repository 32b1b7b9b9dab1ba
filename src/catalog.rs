//! Finds workflows by path or by name.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use midrun_core::limits::WORKFLOW_FILE;
use midrun_core::text::suggest;
use midrun_core::workflow::{File, Finder};
use serde::Serialize;

use crate::{Code, Error, Result, Workflow, surroundings};

const BUILT_IN: [(&str, &str); 4] = [
    ("autoimplement", include_str!("../workflows/autoimplement.yaml")),
    ("monitor", include_str!("../workflows/monitor.yaml")),
    ("review", include_str!("../workflows/review.yaml")),
    ("worktree", include_str!("../workflows/worktree.yaml")),
];
/// What the built-ins are made of. Any workflow can include these by name, but they are not listed.
const PARTS: [(&str, &str); 7] = [
    ("accept-command", include_str!("../workflows/parts/accept-command.yaml")),
    ("git-base", include_str!("../workflows/parts/git-base.yaml")),
    ("git-commit", include_str!("../workflows/parts/git-commit.yaml")),
    ("github-repo", include_str!("../workflows/parts/github-repo.yaml")),
    ("open-pr", include_str!("../workflows/parts/open-pr.yaml")),
    ("run-checks", include_str!("../workflows/parts/run-checks.yaml")),
    ("watch-pr", include_str!("../workflows/parts/watch-pr.yaml")),
];
const BUILT_IN_PREFIX: &str = "built-in:";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The places where a name is looked for, in order: `.midrun/workflows/` here or further up in the
/// same git repository, the user's config folder, and the built-ins.
#[derive(Clone, Debug)]
pub struct Catalog {
    folder: PathBuf,
    shelves: Vec<PathBuf>,
}

/// A workflow that can be started by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Listing {
    /// What to call it.
    pub name: String,
    /// Its file, or `built-in`.
    pub source: String,
    /// What it says that it does.
    pub description: Option<String>,
    /// The schema of its input.
    pub input: Option<serde_json::Value>,
    /// Why it cannot be started.
    pub error: Option<String>,
}

impl Catalog {
    /// The catalog as seen from the current folder.
    pub fn here() -> Result<Self> {
        let folder = PathBuf::from(surroundings::current_folder()?);
        let depth = folder.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
        let project =
            folder.ancestors().take(depth + 1).map(|above| above.join(".midrun/workflows"));
        Ok(Self { shelves: project.chain(surroundings::user_workflows()).collect(), folder })
    }

    /// Reads and checks a workflow and its includes.
    pub fn load(&self, reference: &str) -> Result<Workflow> {
        Workflow::check(&self.locate(reference, Path::new(""))?, self)
    }

    /// Every name, each with the workflow that it means.
    pub fn list(&self) -> Vec<Listing> {
        let listing = |name: String| {
            let file = self.by_name(&name);
            let label = file.as_ref().map_or("", |file| &file.label);
            let source =
                if label.starts_with(BUILT_IN_PREFIX) { "built-in" } else { label }.to_owned();
            let workflow = file.and_then(|file| Workflow::check(&file, self));
            let root = workflow.as_ref().ok().map(|workflow| workflow.definition().root());
            Listing {
                name,
                source,
                description: root.and_then(|root| root.description.clone()),
                input: root.and_then(|root| Some(root.input.as_ref()?.source.clone())),
                error: workflow.as_ref().err().map(|error| error.message().into()),
            }
        };
        self.names().into_iter().map(listing).collect()
    }

    /// Every name that can be started.
    pub fn names(&self) -> BTreeSet<String> {
        let entries =
            self.shelves.iter().filter_map(|shelf| fs::read_dir(shelf).ok()).flatten().flatten();
        let files = entries.map(|entry| entry.path()).filter(|path| has_extension(path));
        let own = files.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()));
        // Editors and macOS leave hidden companions beside real files.
        own.filter(|name| !name.starts_with('.'))
            .chain(BUILT_IN.map(|(name, _)| name.into()))
            .collect()
    }

    fn locate(&self, reference: &str, base: &Path) -> Result<File> {
        if reference.contains('/') || has_extension(Path::new(reference)) {
            return self.read(&base.join(reference.strip_prefix("./").unwrap_or(reference)));
        }
        self.by_name(reference)
    }

    fn by_name(&self, name: &str) -> Result<File> {
        let mut candidates = self
            .shelves
            .iter()
            .flat_map(|shelf| EXTENSIONS.map(|it| shelf.join(format!("{name}.{it}"))));
        if let Some(path) = candidates.find(|path| path.is_file()) {
            return self.read(path.strip_prefix(&self.folder).unwrap_or(&path));
        }
        built_in(name).ok_or_else(|| {
            let here = EXTENSIONS
                .map(|it| format!("{name}.{it}"))
                .into_iter()
                .find(|file| self.folder.join(file).is_file());
            let hint = here.map_or_else(
                || suggest(name, self.names().iter().map(String::as_str)),
                |file| format!("did you mean `{file}`?"),
            );
            Error::new(Code::NotFound, format!("there is no workflow named `{name}`"))
                .with_hint(hint)
        })
    }

    fn read(&self, path: &Path) -> Result<File> {
        let label = path.display().to_string();
        let unreadable = |error| {
            Error::new(Code::NotFound, format!("cannot read {label}: {error}"))
                .with_hint("check the path")
        };
        let file = fs::File::open(self.folder.join(path)).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        WORKFLOW_FILE
            .check(size.try_into().unwrap_or(usize::MAX))
            .map_err(|error| error.at(&label))?;
        let mut bytes = Vec::new();
        file.take(WORKFLOW_FILE.max as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        // A pipe has no canonical path.
        let identity = fs::canonicalize(self.folder.join(path))
            .map_or(label.clone(), |it| it.display().to_string());
        Ok(File { identity, label, bytes })
    }
}

impl Finder for Catalog {
    fn find(&self, reference: &str, from: &File) -> Result<File> {
        // A built-in includes only built-ins, whatever else goes by their names.
        match built_in(reference).filter(|_| from.identity.starts_with(BUILT_IN_PREFIX)) {
            Some(file) => Ok(file),
            None => {
                self.locate(reference, Path::new(&from.label).parent().unwrap_or(Path::new("")))
            }
        }
    }
}

fn built_in(name: &str) -> Option<File> {
    let (_, text) = BUILT_IN.iter().chain(&PARTS).find(|(known, _)| *known == name)?;
    let label = format!("{BUILT_IN_PREFIX}{name}");
    Some(File { identity: label.clone(), label, bytes: text.as_bytes().into() })
}

fn has_extension(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

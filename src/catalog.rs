//! Finds workflows by path or by name.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use midrun_app::tool::Listing;
use midrun_core::limits::WORKFLOW_FILE;
use midrun_core::text::suggest;
use midrun_core::workflow::{File, Finder};

use crate::{Code, Error, Result, Workflow, environment};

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
    current: PathBuf,
    folders: Vec<PathBuf>,
}

impl Workflow {
    /// Reads a workflow by path, or by name as the `midrun` command would from the current folder.
    ///
    /// ```
    /// let workflow = midrun::Workflow::load("monitor")?;
    /// assert_eq!(workflow.name(), "monitor");
    /// # Ok::<(), midrun::Error>(())
    /// ```
    pub fn load(reference: &str) -> Result<Self> {
        Catalog::here()?.load(reference)
    }

    /// Reads YAML or JSON text. Its includes are found from the current folder.
    pub fn parse(text: &str) -> Result<Self> {
        Self::check(
            &File { identity: String::new(), label: "<workflow>".into(), bytes: text.into() },
            &Catalog::here()?,
        )
    }
}

impl Catalog {
    /// The catalog as seen from the current folder.
    pub fn here() -> Result<Self> {
        let current = PathBuf::from(environment::current_folder()?);
        let levels_to_repository =
            current.ancestors().position(|above| above.join(".git").exists());
        let in_project = current.ancestors().take(levels_to_repository.unwrap_or(0) + 1);
        let mut folders: Vec<_> = in_project.map(|above| above.join(".midrun/workflows")).collect();
        folders.extend(Self::outside_repository().folders);
        Ok(Self { current, folders })
    }

    /// The user's own workflows and the built-ins, which no repository can alter.
    pub(crate) fn outside_repository() -> Self {
        let folder = environment::config_folder().map(|folder| folder.join("workflows"));
        Self { current: "/".into(), folders: folder.into_iter().collect() }
    }

    /// The file in the repository that this name means, if it would mean another workflow elsewhere.
    #[doc(hidden)]
    pub fn shadow_of(&self, name: &str) -> Option<String> {
        let elsewhere = Self::outside_repository();
        if !elsewhere.names().contains(name) {
            return None;
        }
        let here = self.by_name(name).ok()?;
        (here.identity != elsewhere.by_name(name).ok()?.identity).then_some(here.label)
    }

    /// Reads and checks a workflow and its includes.
    pub fn load(&self, reference: &str) -> Result<Workflow> {
        Workflow::check(&self.locate(reference, Path::new(""))?, self)
    }

    /// Every name, each with the workflow that it means.
    pub fn list(&self) -> Vec<Listing> {
        self.names().into_iter().map(|name| self.listing(name)).collect()
    }

    /// Every name that can be started.
    pub fn names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::from(BUILT_IN.map(|(name, _)| name.to_owned()));
        for entries in self.folders.iter().filter_map(|folder| fs::read_dir(folder).ok()) {
            for path in entries.flatten().map(|entry| entry.path()) {
                let Some(name) = path.file_stem().and_then(|stem| stem.to_str()) else { continue };
                // Editors and macOS leave hidden companions beside real files.
                if has_extension(&path) && !name.starts_with('.') {
                    names.insert(name.into());
                }
            }
        }
        names
    }

    fn listing(&self, name: String) -> Listing {
        let file = self.by_name(&name);
        let source = match &file {
            Ok(file) if is_built_in(file) => "built-in".into(),
            Ok(file) => file.label.clone(),
            Err(_) => String::new(),
        };
        let mut listing = Listing { name, source, description: None, input: None, error: None };
        match file.and_then(|file| Workflow::check(&file, self)) {
            Ok(workflow) => {
                let root = workflow.definition().root();
                listing.description.clone_from(&root.description);
                listing.input = root.input.as_ref().map(|schema| schema.source.clone());
            }
            Err(error) => listing.error = Some(error.message().into()),
        }
        listing
    }

    fn locate(&self, reference: &str, base: &Path) -> Result<File> {
        if let Some(file) = reference.strip_prefix(BUILT_IN_PREFIX).and_then(built_in) {
            return Ok(file);
        }
        if reference.contains('/') || has_extension(Path::new(reference)) {
            return self.read(&base.join(reference.strip_prefix("./").unwrap_or(reference)));
        }
        self.by_name(reference)
    }

    fn by_name(&self, name: &str) -> Result<File> {
        let file_names = EXTENSIONS.map(|extension| format!("{name}.{extension}"));
        for folder in &self.folders {
            if let Some(path) =
                file_names.iter().map(|file| folder.join(file)).find(|path| path.is_file())
            {
                return self.read(path.strip_prefix(&self.current).unwrap_or(&path));
            }
        }
        if let Some(file) = built_in(name) {
            return Ok(file);
        }
        let hint = match file_names.iter().find(|file| self.current.join(file).is_file()) {
            Some(file) => format!("did you mean `{file}`?"),
            None => suggest(name, self.names().iter().map(String::as_str)),
        };
        Err(Error::new(Code::NotFound, format!("there is no workflow named `{name}`"))
            .with_hint(hint))
    }

    fn read(&self, path: &Path) -> Result<File> {
        let label = path.display().to_string();
        let unreadable = |error| {
            Error::new(Code::NotFound, format!("cannot read {label}: {error}"))
                .with_hint("check the path")
        };
        let file = fs::File::open(self.current.join(path)).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        WORKFLOW_FILE
            .check(size.try_into().unwrap_or(usize::MAX))
            .map_err(|error| error.at(&label))?;
        let mut bytes = Vec::new();
        file.take(WORKFLOW_FILE.max as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        // A pipe has no canonical path.
        let identity = fs::canonicalize(self.current.join(path))
            .map_or(label.clone(), |path| path.display().to_string());
        Ok(File { identity, label, bytes })
    }
}

impl Finder for Catalog {
    fn find(&self, reference: &str, from: &File) -> Result<File> {
        // A built-in includes only built-ins, whatever else goes by their names.
        if is_built_in(from)
            && let Some(file) = built_in(reference)
        {
            return Ok(file);
        }
        self.locate(reference, Path::new(&from.label).parent().unwrap_or(Path::new("")))
    }
}

fn built_in(name: &str) -> Option<File> {
    let (_, text) = BUILT_IN.iter().chain(&PARTS).find(|(known, _)| *known == name)?;
    let label = format!("{BUILT_IN_PREFIX}{name}");
    Some(File { identity: label.clone(), label, bytes: text.as_bytes().into() })
}

fn is_built_in(file: &File) -> bool {
    file.identity.starts_with(BUILT_IN_PREFIX)
}

fn has_extension(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

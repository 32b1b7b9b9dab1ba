//! A stand-in for GitHub's API, over bare repositories on disk.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::graphql;
use crate::support::http::{Request, Response};

pub const UPSTREAM: &str = "acme/app";
pub const FORK: &str = "ada/app";

/// A check's name, and its conclusion or else `in_progress`. A name with a slash is a commit status.
pub type Checks = Vec<(&'static str, &'static str)>;
/// The checks of the Nth commit that was pushed, from 0, some time after its push.
pub type Ci = fn(usize, Duration) -> Checks;

pub struct GitHub {
    folder: PathBuf,
    pub ci: Ci,
    /// What GraphQL says of the upstream repository, where that differs from the usual.
    pub repository: Value,
    /// The same for each pull request.
    pub pull_request: Value,
    pub required_checks: Vec<&'static str>,
    pub rules: Value,
    pub workflow_runs: Value,
    /// How long a pull request goes on showing its commit from before a push.
    pub lag: Duration,
    /// The next request that contains each of these gets a 502.
    pub outages: Vec<&'static str>,
    pub pulls: Vec<Pull>,
}

pub struct Pull {
    pub repository: String,
    /// What `createPullRequest` was given.
    pub input: Value,
    pub state: &'static str,
    pub is_queued: bool,
    pub method: Value,
    pushes: Vec<(String, Instant)>,
}

impl GitHub {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            ci: |_, _| vec![("test", "success")],
            repository: json!({}),
            pull_request: json!({}),
            required_checks: vec![],
            rules: json!([]),
            workflow_runs: json!([]),
            lag: Duration::ZERO,
            outages: vec![],
            pulls: vec![],
        }
    }

    pub fn answer(&mut self, request: &Request) -> Response {
        let error = |status, message| Response::json(status, &json!({"message": message}));
        let is_hit = |part: &&str| request.target.contains(part) || request.body.contains(part);
        if let Some(outage) = self.outages.iter().position(is_hit) {
            self.outages.remove(outage);
            return error(502, "Server Error");
        }
        if !request.is_authorised {
            return error(401, "Bad credentials");
        }
        self.notice_pushes();
        let path = request.target.split('?').next().unwrap();
        let path: Vec<&str> =
            path.trim_start_matches("http://api.github.localhost/").split('/').collect();
        let body = match path[..] {
            ["graphql"] => {
                let github = RefCell::new(self);
                graphql::execute(&request.body, &|parent, field, arguments| {
                    github.borrow_mut().resolve(parent, field, arguments)
                })
            }
            ["repos", _, _, "rules", "branches", ..] => self.rules.clone(),
            ["repos", _, _, "branches", ..] => {
                json!({"protection": {"required_status_checks": {"contexts": self.required_checks}}})
            }
            ["repos", _, _, "actions", "runs"] => json!({"workflow_runs": self.workflow_runs}),
            ["repos", _, _, "actions", "jobs", _, "logs"] => {
                return Response {
                    status: 200,
                    content_type: "text/plain",
                    body: "expected 2, got 3\n".into(),
                };
            }
            ["repos", _, _, "commits", commit, "check-runs"] => {
                json!({"check_runs": self.check_runs(commit)})
            }
            ["repos", _, _, "commits", commit, "status"] => {
                json!({"statuses": self.statuses(commit)})
            }
            _ => return error(404, "Not Found"),
        };
        Response::json(200, &body)
    }

    /// Merges a pull request, as its button or the merge queue would.
    pub fn merge(&mut self, index: usize) {
        self.notice_pushes();
        let pull = &mut self.pulls[index];
        let repository = self.folder.join(format!("{}.git", pull.repository));
        let head = &pull.pushes.last().unwrap().0;
        let base = format!("refs/heads/{}", pull.input["baseRefName"].as_str().unwrap());
        git(&repository, &["fetch", &format!("../../{}.git", pull.head().0), head]);
        let tree = git(&repository, &["merge-tree", "--write-tree", &base, head]);
        let commit = git(&repository, &["commit-tree", "-m", "Merge", "-p", &base, &tree]);
        git(&repository, &["update-ref", &base, &commit]);
        (pull.state, pull.is_queued) = ("MERGED", false);
    }

    fn notice_pushes(&mut self) {
        for pull in self.pulls.iter_mut().filter(|pull| pull.state == "OPEN") {
            let (repository, branch) = pull.head();
            let commit =
                git(&self.folder.join(format!("{repository}.git")), &["rev-parse", &branch]);
            if pull.pushes.last().is_none_or(|(latest, _)| *latest != commit) {
                pull.pushes.push((commit, Instant::now()));
            }
        }
    }

    fn checks(&self, commit: &str) -> Checks {
        let mut pushes = self.pulls.iter().flat_map(|pull| pull.pushes.iter().enumerate());
        let found = pushes.find(|(_, (pushed, _))| pushed == commit);
        found.map_or(vec![], |(index, (_, at))| (self.ci)(index, at.elapsed()))
    }

    fn check_runs(&self, commit: &str) -> Vec<Value> {
        let runs = self.checks(commit).into_iter().filter(|(name, _)| !name.contains('/'));
        let run = |((name, result), id)| {
            let (status, conclusion) =
                if result == "in_progress" { (result, None) } else { ("completed", Some(result)) };
            json!({
                "id": id, "name": name, "status": status, "conclusion": conclusion, "html_url": "http://ci.localhost/",
                "check_suite": {"id": id}, "app": {"slug": "github-actions"},
            })
        };
        runs.zip(1..).map(run).collect()
    }

    fn statuses(&self, commit: &str) -> Vec<Value> {
        let statuses = self.checks(commit).into_iter().filter(|(name, _)| name.contains('/'));
        statuses
            .map(|(name, state)| json!({"context": name, "state": state, "target_url": null}))
            .collect()
    }

    fn resolve(&mut self, parent: &Value, field: &str, arguments: &Value) -> Result<Value, String> {
        let input = &arguments["input"];
        let in_parent = |index: &usize| parent["nameWithOwner"] == self.pulls[*index].repository;
        let all = 0..self.pulls.len();
        let named = || {
            let id = input["pullRequestId"].as_str().or(input["id"].as_str());
            id.unwrap().strip_prefix("PR_").unwrap().parse::<usize>().unwrap()
        };
        Ok(match field {
            "repository" => {
                self.describe_repository(&format!("{}/app", arguments["owner"].as_str().unwrap()))
            }
            "viewer" => json!({"login": "ada"}),
            "pullRequest" => {
                let mut found =
                    all.filter(in_parent).filter(|index| arguments["number"] == index + 1);
                self.describe_pull(found.next().ok_or("Could not resolve to a PullRequest")?)
            }
            "pullRequests" => {
                let found = all
                    .filter(in_parent)
                    .filter(|&index| arguments["headRefName"] == self.pulls[index].head().1);
                let nodes: Vec<_> = found.map(|index| self.describe_pull(index)).collect();
                json!({"totalCount": nodes.len(), "nodes": nodes, "pageInfo": {"hasNextPage": false, "endCursor": null}})
            }
            "createPullRequest" => {
                let repository = input["repositoryId"].as_str().unwrap().into();
                let pull = Pull {
                    repository,
                    input: input.clone(),
                    state: "OPEN",
                    is_queued: false,
                    method: Value::Null,
                    pushes: vec![],
                };
                let (repository, branch) = pull.head();
                if git(
                    &self.folder.join(format!("{repository}.git")),
                    &["branch", "--list", &branch],
                )
                .is_empty()
                {
                    return Err("Head ref must be a branch".into());
                }
                self.pulls.push(pull);
                self.notice_pushes();
                json!({"pullRequest": self.describe_pull(all.end)})
            }
            "mergePullRequest" => self.merge_on_request(named(), input)?,
            "enablePullRequestAutoMerge" | "dequeuePullRequest" => {
                self.pulls[named()].is_queued = field != "dequeuePullRequest";
                json!({})
            }
            _ => Value::Null,
        })
    }

    fn merge_on_request(&mut self, index: usize, input: &Value) -> Result<Value, String> {
        let (pull, repository) = (self.describe_pull(index), self.describe_repository(UPSTREAM));
        let allowed = match input["mergeMethod"].as_str().unwrap() {
            "SQUASH" => "squashMergeAllowed",
            "REBASE" => "rebaseMergeAllowed",
            _ => "mergeCommitAllowed",
        };
        if repository[allowed] == false || pull["mergeStateStatus"] != "CLEAN" {
            return Err("Pull Request is not mergeable".into());
        }
        if input["expectedHeadOid"].as_str().is_some_and(|expected| pull["headRefOid"] != expected)
        {
            return Err("Head branch was modified".into());
        }
        self.pulls[index].method = input["mergeMethod"].clone();
        self.merge(index);
        Ok(json!({}))
    }

    fn describe_repository(&self, name: &str) -> Value {
        let usual = json!({
            "id": name, "databaseId": 1, "name": "app", "owner": owner(name), "nameWithOwner": name,
            "url": format!("http://github.localhost/{name}"), "sshUrl": format!("git@github.localhost:{name}.git"),
            "defaultBranchRef": {"name": "main"}, "viewerPermission": "WRITE",
            "isArchived": false, "isPrivate": false, "hasIssuesEnabled": true, "hasWikiEnabled": false,
            "squashMergeAllowed": true, "mergeCommitAllowed": true, "rebaseMergeAllowed": true,
        });
        match name {
            FORK => with(usual, &json!({"parent": self.describe_repository(UPSTREAM)})),
            _ => with(usual, &self.repository),
        }
    }

    fn describe_pull(&self, index: usize) -> Value {
        let pull = &self.pulls[index];
        let (repository, branch) = pull.head();
        let shown = pull.pushes.iter().rfind(|(_, at)| at.elapsed() >= self.lag);
        let head = &shown.unwrap_or(&pull.pushes[0]).0;
        // What `gh pr checks` reads: the checks of the commit that the pull request shows.
        let context = |run: &Value| {
            let [status, conclusion] =
                ["status", "conclusion"].map(|it| run[it].as_str().map(str::to_uppercase));
            json!({"__typename": "CheckRun", "name": run["name"], "status": status, "conclusion": conclusion, "isRequired": false, "checkSuite": {}})
        };
        let contexts = json!({"nodes": Vec::from_iter(self.check_runs(head).iter().map(context)), "pageInfo": {"hasNextPage": false}});
        let usual = json!({
            "__typename": "PullRequest", "id": format!("PR_{index}"), "number": index + 1, "title": pull.input["title"],
            "url": format!("http://github.localhost/{}/pull/{}", pull.repository, index + 1), "state": pull.state,
            "baseRefName": pull.input["baseRefName"], "headRefName": branch, "headRefOid": head,
            "headRepositoryOwner": owner(&repository), "isCrossRepository": repository != pull.repository,
            "commits": {"totalCount": 1, "nodes": [{"commit": {"oid": head, "statusCheckRollup": {"contexts": contexts}}}]},
            "isDraft": false, "mergeable": "MERGEABLE", "mergeStateStatus": "CLEAN",
            "isInMergeQueue": pull.is_queued, "isMergeQueueEnabled": false,
        });
        with(usual, &self.pull_request)
    }
}

impl Pull {
    /// The repository and the branch that it proposes.
    fn head(&self) -> (String, String) {
        let head = self.input["headRefName"].as_str().unwrap();
        match head.split_once(':') {
            Some((owner, branch)) => (format!("{owner}/app"), branch.into()),
            None => (self.repository.clone(), head.into()),
        }
    }
}

fn owner(repository: &str) -> Value {
    let login = repository.split('/').next().unwrap();
    json!({"__typename": "User", "id": login, "login": login})
}

fn with(mut usual: Value, differences: &Value) -> Value {
    usual.as_object_mut().unwrap().extend(differences.as_object().unwrap().clone());
    usual
}

fn git(repository: &Path, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.env_clear().current_dir(repository).args([
        "-c",
        "user.name=GitHub",
        "-c",
        "user.email=github@example.com",
    ]);
    let output = git.args(arguments).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

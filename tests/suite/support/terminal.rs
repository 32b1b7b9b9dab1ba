//! Real terminals: a bare pseudo-terminal, and a screen under tmux.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::{Sandbox, eventually};

pub struct Terminal(OwnedFd);

impl Terminal {
    pub fn new() -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        Self(master)
    }

    pub fn name(&self) -> String {
        ptsname(&self.0, vec![]).unwrap().into_string().unwrap()
    }

    /// Some of what has been written to it.
    pub fn read(&mut self) -> String {
        let mut buffer = [0; 4096];
        let length = rustix::io::read(&self.0, &mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..length]).into()
    }

    pub fn device(&self) -> File {
        let no_control = rustix::fs::OFlags::NOCTTY.bits().cast_signed();
        OpenOptions::new()
            .read(true)
            .write(true)
            .custom_flags(no_control)
            .open(self.name())
            .unwrap()
    }
}

/// A shell command on a screen of its own tmux server.
pub struct Screen<'a>(&'a Sandbox);

impl<'a> Screen<'a> {
    pub fn open(sandbox: &'a Sandbox, columns: u16, command: &str) -> Self {
        let screen = Self(sandbox);
        let command = format!("{command}; echo \"exit $?\"; read -r _");
        screen.tmux(&[
            "new-session",
            "-d",
            "-x",
            &columns.to_string(),
            "-y",
            "50",
            "sh",
            "-c",
            &format!("trap : INT; {command}"),
        ]);
        screen
    }

    /// A prepared command, with its folder and its variables.
    pub fn of(sandbox: &'a Sandbox, command: &Command) -> Self {
        let quote = |word: &OsStr| shlex::try_quote(word.to_str().unwrap()).unwrap().into_owned();
        let mut words = vec!["env -C".into(), quote(command.get_current_dir().unwrap().as_ref())];
        for (name, value) in command.get_envs() {
            words.push(format!("{}={}", quote(name), quote(value.unwrap())));
        }
        words.push(quote(command.get_program()));
        words.extend(command.get_args().map(quote));
        Self::open(sandbox, 120, &words.join(" "))
    }

    pub fn keys(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    pub fn enter(&self, line: &str) {
        self.keys(&["-l", line]);
        self.keys(&["Enter"]);
    }

    pub fn text(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J"])
    }

    #[track_caller]
    pub fn shows(&self, part: &str) {
        eventually(part, || self.text().contains(part));
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = self.0.program("tmux");
        let output = tmux
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.0.path("tmux"))
            .args(arguments)
            .output();
        String::from_utf8(output.expect("tmux is installed").stdout).unwrap()
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.text());
        }
        self.tmux(&["kill-server"]);
    }
}

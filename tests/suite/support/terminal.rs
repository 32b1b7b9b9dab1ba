//! Real terminals: a bare pseudo-terminal, and a screen under tmux.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, Output, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::{Sandbox, eventually};

pub const PASSPHRASE: &str = "open sesame";
/// What a person types who agrees to everything.
pub const AGREEING: &[(&str, &str)] = &[
    ("[y/N] ", "y"),
    ("passphrase: ", PASSPHRASE),
    ("passphrase): ", PASSPHRASE),
    ("passphrase again: ", PASSPHRASE),
    // Later releases of OpenSSH put the key's path in quotes at the end of the prompt.
    ("\": ", PASSPHRASE),
];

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

    pub fn type_line(&self, line: &str) {
        rustix::io::write(&self.0, format!("{line}\n").as_bytes()).unwrap();
    }

    /// Runs a program with this as its stderr and its controlling terminal. Whenever what is shown ends
    /// in one of the prompts in `replies`, that reply is typed. What was shown becomes the `stderr`.
    pub fn attend(
        &self,
        sandbox: &Sandbox,
        command: &Command,
        stdin: &[u8],
        replies: &[(&str, &str)],
    ) -> Output {
        // The first terminal that the leader of a new session opens becomes its controlling one.
        let mut leader = sandbox.program("setsid");
        leader.args(["--wait", "sh", "-c", r#"exec "$@" 2<>"$0""#, &self.name()]);
        leader.arg(command.get_program()).args(command.get_args());
        leader.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        leader.current_dir(command.get_current_dir().unwrap());
        // Reading fails at once while nobody has the device open.
        let _device = self.device();
        let mut child = leader.stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || pipe.write_all(stdin));
            let running = scope.spawn(|| child.wait_with_output().unwrap());
            let stderr = self.reply_until(|| running.is_finished(), replies);
            Output { stderr, ..running.join().unwrap() }
        })
    }

    pub fn reply_until(&self, is_over: impl Fn() -> bool, replies: &[(&str, &str)]) -> Vec<u8> {
        let mut shown = Vec::new();
        loop {
            let was_over = is_over();
            let moment = Timespec { tv_sec: 0, tv_nsec: 2_000_000 };
            if poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&moment)).unwrap_or(0) == 0 {
                if was_over {
                    return shown;
                }
                continue;
            }
            let mut buffer = [0; 4096];
            let length = rustix::io::read(&self.0, &mut buffer).unwrap_or(0);
            shown.extend(&buffer[..length]);
            let asked = replies.iter().find(|(prompt, _)| shown.ends_with(prompt.as_bytes()));
            if let Some((_, reply)) = asked.filter(|_| length > 0) {
                self.type_line(reply);
            }
        }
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

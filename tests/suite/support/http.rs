//! A server on loopback that answers one request on each connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

pub struct Request {
    /// The path and query or, from a client that takes this server for a proxy, the whole URL.
    pub target: String,
    pub is_authorised: bool,
    pub body: String,
}

pub struct Response {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Response {
    pub fn json(status: u16, body: &serde_json::Value) -> Self {
        Self { status, content_type: "application/json", body: body.to_string() }
    }
}

/// Serves until the tests end, and returns its URL. Without a response, the client is kept waiting.
pub fn serve(handle: impl Fn(Request) -> Option<Response> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let handle = Arc::new(handle);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = handle.clone();
            std::thread::spawn(move || answer(&stream, &*handle));
        }
    });
    url
}

fn answer(mut stream: &TcpStream, handle: &impl Fn(Request) -> Option<Response>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        head.iter().find_map(|line| Some(line.to_lowercase().strip_prefix(name)?.trim().to_owned()))
    };
    let length = header("content-length:").map_or(0, |length| length.parse().unwrap());
    let mut body = String::new();
    reader.by_ref().take(length).read_to_string(&mut body)?;
    let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    let is_authorised = header("authorization:").is_some_and(|it| it.ends_with(" dummy"));
    match handle(Request { target: target.into(), is_authorised, body }) {
        Some(Response { status, content_type, body }) => write!(
            stream,
            "HTTP/1.1 {status} Scripted\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
            body.len()
        ),
        None => reader.read(&mut [0]).map(drop),
    }
}

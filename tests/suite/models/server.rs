//! A mirror, or a proxy in front of one, on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Server {
    pub url: String,
    /// The lines of each request's head.
    requests: Arc<Mutex<Vec<Vec<String>>>>,
}

impl Server {
    /// `answer` gets the path of each request and its number, from 0.
    pub fn new(answer: impl Fn(&str, usize, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (answer, requests) = (Arc::new(answer), server.requests.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (answer, requests) = (answer.clone(), requests.clone());
                thread::spawn(move || {
                    let Some(head) = read_request(&mut stream) else { return };
                    let mut seen = requests.lock().unwrap();
                    seen.push(head.clone());
                    let number = seen.len() - 1;
                    drop(seen);
                    answer(path(&head), number, &mut stream);
                });
            }
        });
        server
    }

    pub fn of_folder(root: PathBuf) -> Self {
        Self::new(move |path, _, stream| match std::fs::read(root.join(&path[1..])) {
            Ok(bytes) => reply(stream, 200, &bytes, bytes.len()),
            Err(_) => reply(stream, 404, b"", 0),
        })
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|head| path(head).to_owned()).collect()
    }

    /// The `Range` header of each request, or nothing.
    pub fn ranges(&self) -> Vec<String> {
        let range = |line: &String| line.to_lowercase().strip_prefix("range: ").map(str::to_owned);
        self.requests.lock().unwrap().iter().map(|head| head.iter().find_map(range).unwrap_or_default()).collect()
    }
}

fn path(head: &[String]) -> &str {
    head[0].split(' ').nth(1).unwrap_or_default()
}

/// The request's head. A proxy's tunnel is granted, and then ends here.
fn read_request(stream: &mut TcpStream) -> Option<Vec<String>> {
    let lines = BufReader::new(&*stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<_> = lines.collect();
    if head.first()?.starts_with("CONNECT") {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
        return read_request(stream);
    }
    Some(head)
}

/// Sends `body` as the start of an answer that claims to be `length` bytes long.
pub fn reply(stream: &mut TcpStream, status: u16, body: &[u8], length: usize) {
    reply_with(stream, status, "", body, length);
}

/// Each of the further `headers` ends its line.
pub fn reply_with(stream: &mut TcpStream, status: u16, headers: &str, body: &[u8], length: usize) {
    let head = format!("HTTP/1.1 {status} Status\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n");
    // The client may have gone, which some tests want.
    let _ = stream.write_all(head.as_bytes()).and_then(|()| stream.write_all(body));
}

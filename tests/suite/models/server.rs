//! A mirror, or a proxy in front of one, on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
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
                    let Some(path) = read_request(&mut stream) else { return };
                    let mut seen = requests.lock().unwrap();
                    seen.push(path.clone());
                    let number = seen.len() - 1;
                    drop(seen);
                    answer(&path, number, &mut stream);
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
        self.requests.lock().unwrap().clone()
    }
}

/// The path asked for. A proxy's tunnel is granted, and then ends here.
fn read_request(stream: &mut TcpStream) -> Option<String> {
    let lines = BufReader::new(&*stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<_> = lines.collect();
    if head.first()?.starts_with("CONNECT") {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
        return read_request(stream);
    }
    Some(head[0].split(' ').nth(1)?.to_owned())
}

/// Sends `body` as the start of an answer that claims to be `length` bytes long.
pub fn reply(stream: &mut TcpStream, status: u16, body: &[u8], length: usize) {
    let head = format!("HTTP/1.1 {status} Status\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    // The client may have gone, which some tests want.
    let _ = stream.write_all(head.as_bytes()).and_then(|()| stream.write_all(body));
}

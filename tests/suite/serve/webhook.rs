//! Telling a URL of the jobs that end.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::Value;

use super::client::{Server, plain};
use crate::common::Scratch;
use crate::common::process::{Process, wait_until};

/// Takes one request, answers with this status, and gives the body.
fn receive(listener: &TcpListener, status: u16) -> Value {
    let mut stream = BufReader::new(listener.accept().unwrap().0);
    let head: Vec<_> = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert_eq!(head[0], "POST /secret HTTP/1.1");
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap()];
    stream.read_exact(&mut body).unwrap();
    write!(
        stream.get_mut(),
        "HTTP/1.1 {status} X\r\nLocation: /moved\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    )
    .unwrap();
    serde_json::from_slice(&body).unwrap()
}

#[test]
fn the_webhook_is_tried_until_it_takes_each_job_even_after_a_kill() {
    let scratch = Scratch::with_root();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = format!("--webhook http://{}/secret", listener.local_addr().unwrap());
    let start = || Server::of(Process::start(&scratch, scratch.serve(&options).env("NO_PROXY", "127.0.0.1")));
    let mut server = start();
    let job = server.finishes(&plain("in.png", "out.png"));
    assert_eq!(receive(&listener, 503), job);
    assert_eq!(receive(&listener, 302), job);
    server.process.wait_for("302");
    assert!(!server.process.log().contains("secret"));
    assert_eq!(server.metric("upframe_webhook_backlog"), 1.0);
    drop(server);

    let server = start();
    assert_eq!(receive(&listener, 204), job);
    scratch.write("root/bad.png", "not a picture");
    server.fails(&plain("bad.png", "other.png"), "input");
    assert_eq!(receive(&listener, 200)["error"]["kind"], "input");
    wait_until("nothing is left to tell", || server.metric("upframe_webhook_backlog") == 0.0);
}

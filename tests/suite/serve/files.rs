//! Browsing, uploading and downloading.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::Value;

use super::client::{Server, escaped, plain};
use crate::common::Scratch;
use crate::common::process::wait_until;

/// Sends the head of an upload, and a first part of its body.
fn begin_upload(server: &Server, name: &str, length: &str, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    write!(stream, "PUT /v1/files/content?path={name} HTTP/1.1\r\nHost: localhost\r\n{length}\r\n\r\n{body}").unwrap();
    stream
}

fn status_of(mut stream: TcpStream) -> String {
    let mut line = [0; 12];
    stream.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line[9..]).into_owned()
}

#[test]
fn an_upload_comes_back_whole_or_in_ranges_and_never_as_a_page() {
    let scratch = Scratch::with_root();
    let server = Server::start(&scratch, "");
    let bytes: Vec<u8> = (0..600_000u32).map(|number| (number % 251) as u8).collect();
    let route = "/v1/files/content?path=new/a.mp4";
    assert_eq!(server.send("PUT", route, &[], &bytes).json(201)["bytes"], bytes.len());
    server.send("PUT", route, &[], b"other").refuses(409, "exists");
    assert!(server.get(route).is(200).bytes == bytes);
    let part = server.send("GET", route, &[("range", "bytes=1000-1009")], b"").is(206);
    assert_eq!((&part.bytes[..], part.header("content-type")), (&bytes[1000..1010], "video/mp4"));
    server.send("GET", route, &[("range", "bytes=900000-")], b"").refuses(416, "bad_request");
    server.send("PUT", &format!("{route}&overwrite=true"), &[], b"other").is(201);
    assert_eq!(scratch.read("root/new/a.mp4"), b"other");

    for name in ["a.html", "a.svg", "a.js", "a"] {
        scratch.write(format!("root/{name}"), "<script>alert(1)</script>");
        let answer = server.get(&format!("/v1/files/content?path={name}")).is(200);
        assert_eq!(
            [answer.header("content-type"), answer.header("x-content-type-options")],
            ["application/octet-stream", "nosniff"]
        );
        assert!(answer.header("content-disposition").starts_with("attachment"));
        assert!(answer.header("content-security-policy").contains("sandbox"));
    }
}

#[test]
fn an_upload_that_does_not_complete_leaves_nothing() {
    let scratch = Scratch::with_root();
    let server = Server::start(&scratch, "--upload-limit 16");
    let drafts = || scratch.list("root").iter().filter(|name| name.starts_with(".upframe-upload")).count();
    assert_eq!(status_of(begin_upload(&server, "a.mkv", "Content-Length: 17", "")), "413");
    let chunks = "a\r\n0123456789\r\n".repeat(2);
    assert_eq!(status_of(begin_upload(&server, "a.mkv", "Transfer-Encoding: chunked", &chunks)), "413");

    let [mut beaten, dropped, _killed] =
        ["a.mkv", "b.mkv", "c.mkv"].map(|name| begin_upload(&server, name, "Content-Length: 4", "12"));
    wait_until("the uploads begin", || drafts() == 3);
    scratch.write("root/a.mkv", "first");
    beaten.write_all(b"34").unwrap();
    assert_eq!(status_of(beaten), "409");
    drop(dropped);
    wait_until("two drafts are gone", || drafts() == 1);
    drop(server);
    let _server = Server::start(&scratch, "");
    assert_eq!(scratch.list("root"), [".upframe-serve", "a.mkv", "in.mkv", "in.png"]);
    assert_eq!(scratch.read("root/a.mkv"), b"first");
}

#[test]
fn odd_names_stay_text_and_can_be_used() {
    let scratch = Scratch::with_root();
    let server = Server::start(&scratch, "");
    let names: [&[u8]; 5] = [
        b"-y.png",
        b"<b>\"a\" $(b);&%41.png",
        b"a\r\nSet-Cookie: b.png",
        b"caf\xe9.png",
        "\u{202e}\u{fffd}E9.png".as_bytes(),
    ];
    names.iter().for_each(|name| {
        scratch.write(Path::new("root/odd").join(OsStr::from_bytes(name)), scratch.read("root/in.png"))
    });
    let (mut entries, mut after) = (Vec::new(), String::new());
    loop {
        let page = server.get(&format!("/v1/files?path=odd&limit=2&after={after}")).json(200);
        entries.extend(page["entries"].as_array().unwrap().clone());
        let Some(next) = page["next"].as_str() else { break };
        after = escaped(next);
    }
    assert_eq!(entries.len(), names.len());
    for (entry, name) in entries.iter().zip(names) {
        let input = entry["path"].as_str().unwrap();
        let job = server.finishes(&plain(input, entry["name"].as_str().unwrap()));
        assert!(scratch.path("root").join(OsStr::from_bytes(name)).is_file());
        assert!(
            !job["command"].as_str().unwrap().contains(['\n', '\u{202e}'])
                && !job["command"].as_str().unwrap().contains(" -y")
        );
        let answer = server.get(&format!("/v1/files/content?path={}", escaped(input))).is(200);
        let given = answer.header("content-disposition").strip_prefix("attachment; filename*=UTF-8''").unwrap();
        assert!(
            given.chars().all(|c| c.is_ascii_alphanumeric() || "%.-_".contains(c)) && !given.contains("%E2%80%AE"),
            "{given}"
        );
    }
    let log = server.process.log();
    assert!(!log.contains('\u{202e}') && log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
}

#[test]
fn the_pages_files_are_served_under_a_strict_policy() {
    let scratch = Scratch::with_root();
    let server = Server::start(&scratch, "");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/serve/page");
    assert_eq!(server.get("/").is(200).bytes, std::fs::read(folder.join("index.html")).unwrap());
    for file in std::fs::read_dir(folder).unwrap().flatten() {
        let answer = server.get(&format!("/{}", file.file_name().display())).is(200);
        assert_eq!(answer.bytes, std::fs::read(file.path()).unwrap());
        assert!(answer.header("content-security-policy").starts_with("default-src 'none'; script-src 'self';"));
        assert_ne!(answer.header("content-type"), "application/octet-stream");
    }
}

//! A server on loopback whose root is `root` in a scratch folder, and requests to it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Command;

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use crate::common::process::{Process, wait_until};
use crate::common::{Run, Scratch};

impl Scratch {
    /// With `root/in.png`, and `root/in.mkv` of 12 frames.
    pub fn with_root() -> Self {
        let scratch = Self::new();
        fs::create_dir(scratch.path("root")).unwrap();
        scratch.clip("root/in.mkv", 12, "-c:v ffv1 -c:a flac -map 0 -map 1 -shortest");
        scratch.ffmpeg("-i root/in.mkv -frames:v 1 root/in.png").succeeds();
        scratch
    }

    pub fn serve(&self, options: &str) -> Command {
        self.upframe(&format!("serve --root root --listen 127.0.0.1:0 --device cpu {options}"))
    }

    pub fn link(&self, link: &str, target: &str) {
        fs::create_dir_all(self.path(link).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(self.path(target), self.path(link)).unwrap();
    }
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn json(self, status: u16) -> Value {
        serde_json::from_slice(&self.is(status).bytes).unwrap()
    }

    /// Gives the message.
    #[track_caller]
    pub fn refuses(self, status: u16, kind: &str) -> String {
        let error = &self.json(status)["error"];
        assert_eq!(error["kind"], kind, "{error}");
        error["message"].as_str().unwrap().to_owned()
    }
}

/// It is killed with SIGKILL when dropped.
pub struct Server {
    pub process: Process,
    pub url: String,
}

pub fn escaped(text: impl AsRef<str>) -> String {
    url::form_urlencoded::byte_serialize(text.as_ref().as_bytes()).collect()
}

/// A job that needs no network.
pub fn plain(input: &str, output: &str) -> Value {
    json!({ "input": input, "output": output, "options": { "model": ["lanczos"], "scale": 2 } })
}

/// The same without loss, in chunks of four frames.
pub fn chunked(output: &str) -> Value {
    json!({ "input": "in.mkv", "output": output, "options": { "model": "lanczos", "codec": "ffv1", "chunk_frames": 4 } })
}

impl Server {
    pub fn start(scratch: &Scratch, options: &str) -> Self {
        Self::of(Process::start(scratch, &mut scratch.serve(options)))
    }

    pub fn of(mut process: Process) -> Self {
        process.wait_for("\"listening\"");
        let log = process.log();
        let line: Value =
            serde_json::from_str(log.lines().find(|line| line.contains("\"listening\"")).unwrap()).unwrap();
        Self { url: line["url"].as_str().unwrap().to_owned(), process }
    }

    fn open(
        &self,
        method: &str,
        route: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> ureq::http::Response<ureq::Body> {
        let request = Request::builder().method(method).uri(format!("{}{route}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let sent =
            if body.is_empty() { agent.run(request.body(()).unwrap()) } else { agent.run(request.body(body).unwrap()) };
        sent.unwrap()
    }

    pub fn send(&self, method: &str, route: &str, headers: &[(&str, &str)], body: &[u8]) -> Answer {
        let (parts, mut body) = self.open(method, route, headers, body).into_parts();
        Answer { status: parts.status.as_u16(), headers: parts.headers, bytes: body.read_to_vec().unwrap() }
    }

    pub fn ask(&self, method: &str, route: &str) -> Answer {
        self.send(method, route, &[], b"")
    }

    pub fn get(&self, route: &str) -> Answer {
        self.ask("GET", route)
    }

    pub fn send_json(&self, method: &str, route: &str, body: &Value) -> Answer {
        self.send(method, route, &[("content-type", "application/json")], body.to_string().as_bytes())
    }

    pub fn post(&self, job: &Value) -> Answer {
        self.send_json("POST", "/v1/jobs", job)
    }

    #[track_caller]
    pub fn submit(&self, job: &Value) -> u64 {
        self.post(job).json(201)["id"].as_u64().unwrap()
    }

    pub fn job(&self, id: u64) -> Value {
        self.get(&format!("/v1/jobs/{id}")).json(200)
    }

    pub fn act(&self, id: u64, action: &str) -> Answer {
        self.ask("POST", &format!("/v1/jobs/{id}/{action}"))
    }

    pub fn cancel(&self, id: u64) -> Answer {
        self.ask("DELETE", &format!("/v1/jobs/{id}"))
    }

    pub fn events(&self, route: &str) -> impl Iterator<Item = Value> + use<> {
        let lines = BufReader::new(self.open("GET", route, &[], b"").into_body().into_reader()).lines();
        lines.filter_map(|line| Some(serde_json::from_str(line.unwrap().strip_prefix("data: ")?).unwrap()))
    }

    /// Waits for a job to end, which must be in this state.
    #[track_caller]
    pub fn ends(&self, id: u64, state: &str) -> Value {
        let mut job = Value::Null;
        wait_until("the job ends", || {
            job = self.job(id);
            !job["ended_at"].is_null()
        });
        assert_eq!(job["state"], state, "{job}");
        job
    }

    #[track_caller]
    pub fn finishes(&self, job: &Value) -> Value {
        self.ends(self.submit(job), "done")
    }

    /// Gives the message.
    #[track_caller]
    pub fn fails(&self, job: &Value, kind: &str) -> String {
        let error = &self.ends(self.submit(job), "failed")["error"];
        assert_eq!(error["kind"], kind, "{error}");
        error["message"].as_str().unwrap().to_owned()
    }

    pub fn children(&self) -> Vec<u32> {
        let processes =
            fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        processes.filter(|&id| status(id).is_some_and(|(_, parent)| parent == self.process.id())).collect()
    }

    /// Waits until a fault has stopped a child, and gives that.
    pub fn held_child(&self) -> u32 {
        let mut held = None;
        wait_until("a child is held", || {
            held = self.children().into_iter().find(|&id| status(id).is_some_and(|(state, _)| state == 'T'));
            held.is_some()
        });
        held.unwrap()
    }

    pub fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").is(200).text();
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).expect(&text)
    }
}

/// A process's state and parent.
pub fn status(id: u32) -> Option<(char, u32)> {
    let text = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = text.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}

pub fn signal(id: u32, name: &str) {
    Command::new("sh").arg("-c").arg(format!("kill -{name} {id}")).succeeds();
}

//! Watched folders.

use serde_json::Value;

use super::client::Server;
use crate::common::Scratch;
use crate::common::process::wait_until;

fn jobs(server: &Server) -> Vec<Value> {
    server.get("/v1/jobs").json(200)["jobs"].as_array().unwrap().clone()
}

/// Waits until this is the newest job's input and the job is done, and gives its output.
fn taken(server: &Server, input: &str) -> String {
    wait_until("the file is taken", || jobs(server).first().is_some_and(|job| job["input"] == input));
    server.ends(jobs(server)[0]["id"].as_u64().unwrap(), "done")["output"].as_str().unwrap().to_owned()
}

#[test]
fn a_file_is_taken_once_with_the_preset() {
    let scratch = Scratch::with_root();
    scratch.write("preset.toml", "model = 'lanczos'\nscale = 3\nno-audio = true");
    let (picture, options) = (scratch.read("root/in.png"), "--watch inbox=inbox/done --preset preset.toml --settle 0");
    for name in ["sub/a.png", ".b.png", "b.png.part", "notes.txt", ".hidden/b.png", "b.mkv.upframe/1.png"] {
        scratch.write(format!("root/inbox/{name}"), &picture);
    }
    scratch.write("secret.png", &picture);
    scratch.link("root/inbox/link.png", "secret.png");
    let server = Server::start(&scratch, options);
    assert_eq!(taken(&server, "inbox/sub/a.png"), "inbox/done/sub/a.png");
    assert_eq!(scratch.probe("root/inbox/done/sub/a.png", "v", "stream=width"), ["192"]);
    server.act(1, "remove").is(204);
    drop(server);

    // The same bytes again, and a file that sorts after it to show that it has been passed.
    scratch.write("root/inbox/sub/a.png", &picture);
    scratch.write("root/inbox/z.png", &picture);
    let server = Server::start(&scratch, options);
    taken(&server, "inbox/z.png");
    assert_eq!(jobs(&server).len(), 1);
    std::fs::rename(scratch.path("root/inbox/done/z.png"), scratch.path("root/inbox/sub/a.png")).unwrap();
    assert_eq!(taken(&server, "inbox/sub/a.png"), "inbox/done/sub/a-2.png");
    assert_eq!(jobs(&server).len(), 2);
}

#[test]
fn a_file_is_left_alone_while_it_grows() {
    let scratch = Scratch::with_root();
    scratch.write("preset.toml", "model = 'lanczos'");
    let (video, picture) = (scratch.read("root/in.mkv"), scratch.read("root/in.png"));
    let server = Server::start(&scratch, "--watch inbox=done --preset preset.toml --settle 1.5");
    scratch.write("root/inbox/a.mkv", &video[..100]);
    scratch.write("root/inbox/b.png", picture);
    // Both arrive together, and the first goes on growing until the second has been taken.
    let mut lengths = 101..video.len();
    wait_until("the picture is taken", || {
        scratch.write("root/inbox/a.mkv", &video[..lengths.next().unwrap()]);
        !jobs(&server).is_empty()
    });
    scratch.write("root/inbox/a.mkv", &video);
    assert_eq!(taken(&server, "inbox/a.mkv"), "done/a.mkv");
    assert_eq!(Vec::from_iter(jobs(&server).iter().map(|job| job["frames"].clone())), [12, 1]);
}

//! The token, and other sites' pages.

use super::client::{Server, plain};
use crate::common::{Run, Scratch};

const TOKEN: &str = "0123456789abcdef0123";

#[test]
fn settings_that_would_expose_the_server_are_refused() {
    let scratch = Scratch::with_root();
    scratch.upframe("serve --root root --listen 0.0.0.0:0").exits(2).says("needs --token-file");
    scratch.write("short", "abc\n");
    scratch.serve("--token-file short").exits(2).says("at least 16");
    scratch.write("root/token", TOKEN);
    scratch.serve("--token-file root/token").exits(2).says("could be downloaded");
    scratch.serve("--state root/state").exits(2).says("could be downloaded");
    scratch.serve("--watch ../in=out").exits(2).says("under the root");
    scratch.serve("--watch out/in=out").exits(2).says("taken again");
    scratch.upframe("serve --root missing").exits(2).says("--root missing");
}

#[test]
fn other_sites_cannot_drive_it() {
    let scratch = Scratch::with_root();
    let server = Server::start(&scratch, "");
    let job = plain("in.png", "out.png").to_string();
    let post = |headers: &[(&str, &str)]| {
        server.send("POST", "/v1/jobs", &[headers, &[("content-type", "application/json")]].concat(), job.as_bytes())
    };
    for headers in [
        &[("origin", "http://example.invalid")][..],
        &[("origin", "null")],
        &[("origin", "http://127.0.0.1:1")],
        &[("sec-fetch-site", "cross-site")],
        &[("sec-fetch-site", "same-site")],
        &[("host", "rebound.invalid"), ("origin", "http://rebound.invalid")],
        &[("host", "localhost.rebound.invalid")],
    ] {
        post(headers).refuses(403, "forbidden");
        server.send("GET", "/v1/files/content?path=in.png", headers, b"").refuses(403, "forbidden");
    }
    server.send("GET", "/", &[("host", "rebound.invalid")], b"").refuses(403, "forbidden");
    post(&[("origin", &server.url), ("sec-fetch-site", "same-origin")]).is(201);
    for host in ["localhost:8470", "[::1]:8470"] {
        server.send("GET", "/v1/jobs", &[("host", host)], b"").is(200);
    }
}

#[test]
fn every_route_but_the_public_ones_needs_the_token_or_its_cookie() {
    let scratch = Scratch::with_root();
    scratch.write("token", format!("{TOKEN}\n"));
    let server = Server::start(&scratch, "--token-file token");
    server.get("/healthz").is(200);
    let mut checked = 0;
    for (route, methods) in server.get("/openapi.json").json(200)["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().filter(|_| route != "/healthz") {
            let (method, route) = (method.to_uppercase(), route.replace("{id}", "1"));
            server.ask(&method, &route).refuses(401, "unauthorized");
            server
                .send(&method, &route, &[("authorization", &format!("Bearer {TOKEN}0"))], b"")
                .refuses(401, "unauthorized");
            checked += 1;
        }
    }
    assert!(checked >= 25, "{checked}");

    let signed_in = server.send("POST", "/v1/session", &[("authorization", &format!("Bearer {TOKEN}"))], b"").is(204);
    let (cookie, attributes) = signed_in.header("set-cookie").split_once(';').unwrap();
    assert!(attributes.contains("HttpOnly") && attributes.contains("SameSite=Strict") && !cookie.contains(TOKEN));
    assert!(!server.process.log().contains(TOKEN));
    drop(server);
    let server = Server::start(&scratch, "--token-file token");
    let get = |headers: &[(&str, &str)]| server.send("GET", "/v1/files/content?path=in.png", headers, b"");
    get(&[("cookie", &format!("other=1; {cookie}")), ("host", "render.invalid")]).is(200);
    get(&[("cookie", &format!("{cookie}0"))]).is(401);
    get(&[("cookie", cookie), ("sec-fetch-site", "same-site")]).is(403);
    assert!(
        server
            .send("DELETE", "/v1/session", &[("cookie", cookie)], b"")
            .is(204)
            .header("set-cookie")
            .contains("Max-Age=0")
    );
}

//! TLS, API keys and the places where their settings come from.

use std::fs;

use super::site::{Process, Site};
use crate::common::{Run, binary};

/// "Bearer open-sesame" in the Huffman code of HTTP/2's headers.
const BEARER: &[u8] = b"\xba\x51\xd8\x5b\x14\x3d\x65\xa9\x64\x15\x03\xa4\xbf";

/// Makes an authority, and certificates from it for `temporal.test` and a client.
fn make_certificates(site: &Site) {
    let leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:temporal.test";
    for (name, signing) in [("ca", ""), ("server", leaf), ("client", leaf)] {
        let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key");
        site.scratch
            .command("openssl", &format!("req -x509 {key} -subj /CN={name} -out {name}.pem {signing}"))
            .succeeds();
    }
}

#[test]
fn a_job_runs_over_mutual_tls_with_an_api_key() {
    let Some(mut site) = Site::new("--namespace films") else { return };
    make_certificates(&site);
    let mut python = site.scratch.command("python3", "-c");
    let mut proxy = Process::start(&site.scratch, python.arg(include_str!("tls_proxy.py")).arg(site.port.to_string()));
    proxy.wait_for("\n");
    let address = format!("127.0.0.1:{}", proxy.log().trim().strip_prefix("port ").unwrap());
    let upframe = |arguments: &str| site.isolated(binary(), &format!("{arguments} --address {address}"));

    let (trust, name) = ("--tls-ca-path ca.pem", "--tls-server-name temporal.test");
    let identity = "--tls-cert-path client.pem --tls-key-path client.key";
    let follow = |options: &str| upframe(&format!("submit --follow out.mkv {options}"));
    follow("").exits(1).says("without TLS");
    follow(&format!("{name} {identity}")).exits(1).says("with TLS");
    follow(&format!("{trust} {identity}")).exits(1).says("not valid for name");
    follow(&format!("{trust} {name}")).exits(1).says("with TLS");
    follow("--tls-ca-path lost.pem").exits(2).says("cannot read").says("lost.pem: No such file");
    follow(&format!("{trust} {name} {identity} -n flims")).exits(2).says("check --namespace");

    // The worker's settings come from variables, and the submitter's from a file saved on Windows.
    let mut worker = upframe("worker --root .");
    worker.envs([
        ("TEMPORAL_NAMESPACE", "films"),
        ("TEMPORAL_API_KEY", "open-sesame"),
        ("TEMPORAL_TLS_SERVER_NAME", "temporal.test"),
        ("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "ca.pem"),
        ("TEMPORAL_TLS_CLIENT_CERT_PATH", "client.pem"),
        ("TEMPORAL_TLS_CLIENT_KEY_DATA", &fs::read_to_string(site.scratch.path("client.key")).unwrap()),
    ]);
    let mut worker = Process::start(&site.scratch, &mut worker);
    worker.wait_for("it uses");
    let requests = fs::read(site.scratch.path("requests.bin")).unwrap();
    assert!(requests.windows(BEARER.len()).any(|bytes| bytes == BEARER), "the key was not sent");

    let profile = "\u{feff}[profile.farm]\nnamespace = 'films'\n[profile.farm.tls]\nserver_name = 'temporal.test'\n\
                   server_ca_cert_path = 'ca.pem'\nclient_cert_path = 'client.pem'\nclient_key_path = 'client.key'\n";
    fs::write(site.scratch.path("farm.toml"), profile.replace('\n', "\r\n")).unwrap();
    let expected = super::prepare(&site, 6);
    upframe(&format!("{} --follow --config-file farm.toml --profile farm", super::SUBMIT)).succeeds();
    assert_eq!(site.scratch.fingerprint("out.mkv"), expected);
    assert!(!worker.log().contains("open-sesame"));

    site.kill_server();
    site.upframe("submit in.mkv -o other.mkv").exits(1).says(&format!("Temporal at 127.0.0.1:{}", site.port));
    assert!(!site.scratch.path("other.mkv.upframe").exists());
}

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use iamready_sandbox::{Options, Sandbox, tools};
use serde_json::json;

use crate::eventually;

#[tokio::test]
async fn a_dropped_sandbox_stops() {
    let sandbox = Sandbox::start(Options { moto_only: true, ..Default::default() }).unwrap();
    assert_eq!(sandbox.call("dynamodb", "ListTables", json!({})).unwrap_err().code, "SandboxUnsupported");
    assert_eq!(sandbox.calls().len(), 1);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.delete(format!("{}/_sandbox/calls", sandbox.endpoint())).send().await.unwrap();
    assert_eq!(sandbox.calls(), []);

    let address = sandbox.endpoint().replace("http://", "");
    drop(sandbox);
    eventually(|| TcpStream::connect(&address).is_err());
}

#[test]
fn an_emulator_ends_and_cleans_up_when_its_owner_is_killed() {
    let requirements: Vec<_> = include_str!("../../python/requirements.txt").lines().collect();
    let python = tools::python_env("emulators", &requirements).unwrap().join("python");
    let folder = tempfile::tempdir().unwrap();
    // Stands in for the program that started a sandbox: it holds the other end of the launcher's input.
    let mut owner = Command::new("sleep").arg("600").stdout(Stdio::piped()).spawn().unwrap();
    let mut launcher = Command::new(python)
        .args(["-I", "-c", include_str!("../../python/launch.py"), "moto"])
        .env_clear()
        .envs([("AWS_EC2_METADATA_DISABLED", "true"), ("AWS_ACCESS_KEY_ID", "x"), ("AWS_SECRET_ACCESS_KEY", "x")])
        .current_dir(&folder)
        .stdin(owner.stdout.take().unwrap())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let port = BufReader::new(launcher.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let listening = || TcpStream::connect(format!("127.0.0.1:{port}")).is_ok();
    assert!(listening());

    owner.kill().unwrap();
    owner.wait().unwrap();
    assert!(launcher.wait().unwrap().success());
    assert!(!listening() && !folder.path().exists());
}

#[test]
fn an_interrupted_install_is_redone_once_for_concurrent_callers() {
    let install = || tools::python_env("interrupted", &[]).unwrap();
    let root = install().parent().unwrap().to_owned();
    std::fs::rename(root.join(".complete"), root.join("debris")).unwrap();
    assert!(!tools::is_installed("interrupted", &[]));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                assert!(Command::new(install().join("python")).args(["-c", "import pip"]).status().unwrap().success())
            });
        }
    });
    assert!(!root.join("debris").exists());
}

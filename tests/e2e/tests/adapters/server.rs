//! A loopback server that plays a script of replies, and keeps the requests.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use iamready_aws::Aws;
use iamready_core::cloud::Cloud;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub const REQUEST_ID: &str = "request-1";

#[derive(Clone)]
pub enum Reply {
    Http(u16, String),
    /// These bytes, and then the connection is closed.
    Raw(&'static str),
    /// Never answers, and stops tokio's clock, which then jumps to each timeout.
    Hold,
}

pub const DROP: Reply = Reply::Raw("");

pub struct Server {
    pub url: String,
    bodies: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// The last reply is repeated.
    pub async fn playing(script: impl IntoIterator<Item = Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), bodies: Arc::default() };
        let (mut script, bodies) = (VecDeque::from_iter(script), server.bodies.clone());
        tokio::spawn(async move {
            let mut held = Vec::new();
            loop {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let Some(body) = read_body(&mut stream).await else { continue };
                bodies.lock().unwrap().push(body);
                let bytes = match if script.len() > 1 { script.pop_front().unwrap() } else { script[0].clone() } {
                    Reply::Http(status, body) => format!(
                        "HTTP/1.1 {status} X\r\nx-amzn-requestid: {REQUEST_ID}\r\nconnection: close\r\n\
                         content-length: {}\r\n\r\n{body}",
                        body.len()
                    ),
                    Reply::Raw(bytes) => bytes.into(),
                    Reply::Hold => {
                        if held.is_empty() {
                            tokio::time::pause();
                        }
                        held.push(stream);
                        continue;
                    }
                };
                stream.write_all(bytes.as_bytes()).await.unwrap();
            }
        });
        server
    }

    /// A cloud whose calls, once it knows its caller, meet the script.
    pub async fn with_cloud(script: impl IntoIterator<Item = Reply>) -> (Self, Cloud) {
        let server = Self::playing([caller("aws")].into_iter().chain(script)).await;
        let cloud = crate::cloud(&server.aws()).await;
        server.bodies.lock().unwrap().clear();
        (server, cloud)
    }

    pub fn aws(&self) -> Aws {
        Aws::at_endpoint(&self.url, "eu-west-1")
    }

    pub fn bodies(&self) -> Vec<String> {
        self.bodies.lock().unwrap().clone()
    }

    pub fn forms(&self) -> Vec<BTreeMap<String, String>> {
        self.bodies().iter().map(|body| form_urlencoded::parse(body.as_bytes()).into_owned().collect()).collect()
    }

    pub fn jsons(&self) -> Vec<Value> {
        self.bodies().iter().map(|body| serde_json::from_str(body).unwrap()).collect()
    }
}

async fn read_body(stream: &mut BufReader<TcpStream>) -> Option<String> {
    let mut length = 0;
    loop {
        let mut line = String::new();
        stream.read_line(&mut line).await.ok().filter(|&read| read > 0)?;
        match line.trim().split_once(": ") {
            Some((name, value)) if name.eq_ignore_ascii_case("content-length") => length = value.parse().unwrap(),
            None if line.trim().is_empty() => break,
            _ => {}
        }
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body).await.ok()?;
    String::from_utf8(body).ok()
}

pub fn caller(partition: &str) -> Reply {
    query("GetCallerIdentity", &format!("<Arn>arn:{partition}:sts::123456789012:assumed-role/ci/run</Arn>"))
}

/// A success of IAM, STS or Auto Scaling.
pub fn query(action: &str, result: &str) -> Reply {
    Reply::Http(200, format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>"))
}

pub fn query_error(status: u16, code: &str, message: &str) -> Reply {
    let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
    Reply::Http(status, format!("<ErrorResponse>{error}</ErrorResponse>"))
}

pub fn ec2(result: &str) -> Reply {
    Reply::Http(
        200,
        format!("<?xml version=\"1.0\"?>\n<Response><requestId>{REQUEST_ID}</requestId>{result}</Response>"),
    )
}

pub fn ec2_error(status: u16, code: &str, message: &str) -> Reply {
    let errors = format!("<Errors><Error><Code>{code}</Code><Message>{message}</Message></Error></Errors>");
    Reply::Http(status, format!("<Response>{errors}<RequestID>{REQUEST_ID}</RequestID></Response>"))
}

/// A success of KMS, SSM or DynamoDB.
pub fn ok(body: Value) -> Reply {
    Reply::Http(200, body.to_string())
}

pub fn json_error(status: u16, code: &str, message: &str) -> Reply {
    Reply::Http(status, json!({ "__type": code, "message": message }).to_string())
}

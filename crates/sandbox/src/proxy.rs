//! The one endpoint: decodes a call, applies throttles and rules, hands it to its service, and logs it.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::serve::ListenerExt;
use http::{HeaderMap, Method, Response, Uri};
use tokio::net::TcpListener;
use tokio::sync::Mutex;

use crate::calls::CallLog;
use crate::emulator::Upstream;
use crate::services::{self, Cloud};
use crate::weather::Weather;
use crate::wire::Request;
use crate::{ApiError, Effect, control};

pub struct Proxy {
    pub weather: Arc<Weather>,
    pub log: CallLog,
    /// Held for the whole of a call to moto, so that a check and the write that follows it are one step.
    pub cloud: Mutex<Cloud>,
    pub ministack: Option<Upstream>,
}

impl Proxy {
    pub fn new(moto: Upstream, ministack: Option<Upstream>) -> Self {
        let weather = Arc::<Weather>::default();
        Self { cloud: Mutex::new(Cloud::new(moto, weather.clone())), weather, log: CallLog::default(), ministack }
    }

    /// The response, or `None` if the connection is to be dropped.
    pub async fn answer(&self, request: &Request) -> Option<Response<Bytes>> {
        let effect = if request.direct { None } else { self.weather.effect_on(request) };
        let answer = match &effect {
            Some(Effect::Drop) => {
                self.log.record(request, 0, None, effect);
                return None;
            }
            Some(Effect::ServerError) => Err(ApiError::internal(request)),
            Some(Effect::AccessDenied) => Err(ApiError::denied(request)),
            Some(Effect::Throttle) => Err(ApiError::throttled(request)),
            Some(Effect::Error(error)) => Err(error.clone()),
            Some(Effect::LoseReply | Effect::Hold(_)) | None => services::handle(self, request).await,
        };
        let response = answer.map_or_else(|error| error.encode(request), |reply| reply.encode(request));
        if !request.direct {
            let error = (response.status().as_u16() >= 400).then(|| ApiError::decode(&response));
            self.log.record(request, response.status().as_u16(), error, effect.clone());
        }
        match effect {
            Some(Effect::LoseReply) => return None,
            Some(Effect::Hold(duration)) => tokio::time::sleep(duration).await,
            _ => {}
        }
        Some(response)
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener, direct: bool) -> std::io::Result<()> {
        let handler =
            async move |State(proxy): State<Arc<Self>>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
                let path = uri.path_and_query().map_or("/", |path| path.as_str()).to_owned();
                let request = Request::decode(method, path, headers, body, direct);
                // A task of its own, since a client that hangs up does not stop a call that AWS has begun.
                match tokio::spawn(async move { proxy.answer(&request).await }).await {
                    Ok(Some(response)) => response.map(Body::from),
                    Ok(None) | Err(_) => dropped_connection(),
                }
            };
        let app = control::routes().fallback(handler).layer(DefaultBodyLimit::disable()).with_state(self);
        axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), app).await
    }
}

/// A body that fails at once makes the server close the connection before it has sent a byte.
fn dropped_connection() -> Response<Body> {
    Response::new(Body::from_stream(futures::stream::iter([Err::<Bytes, _>("dropped on purpose")])))
}

//! A document service with many tenants, one of which leaks on one route. `docs/labels.md` finds it.
//!
//! ```sh
//! HEAPSIFT_HOLDERS=ask cargo run --release --features http,tracing --example service
//! wrk -d60s -s examples/service.lua http://127.0.0.1:3000
//! heapsift report http://127.0.0.1:3000/debug/heap
//! heapsift top http://127.0.0.1:3000/debug/heap
//! ```

use std::collections::HashMap;
use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::get;
use tracing::{Instrument, info_span};
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

const PARTS: u32 = 32;

struct Part {
    body: Vec<u8>,
}

#[derive(Default)]
struct Store {
    last_upload: AtomicU64,
    /// The parts of the uploads that are under way.
    staged: Mutex<HashMap<(u64, u32), Arc<Part>>>,
    /// Each tenant's latest preview. It fills, and then stays level.
    previews: Mutex<HashMap<String, Vec<u8>>>,
}

fn tenant_of(headers: &HeaderMap) -> &str {
    let name = headers.get("x-tenant").and_then(|name| name.to_str().ok());
    name.unwrap_or("guest")
}

/// Both routes make their buffers here, so this line alone says little.
fn encode(tenant: &str, size: usize) -> Vec<u8> {
    let mut buffer = Vec::with_capacity(size);
    buffer.extend_from_slice(tenant.as_bytes());
    buffer.resize(size, b'.');
    buffer
}

async fn preview(State(store): State<Arc<Store>>, headers: HeaderMap) -> String {
    let _span = info_span!("preview").entered();
    let tenant = tenant_of(&headers);
    let image = encode(tenant, 4096);
    store
        .previews
        .lock()
        .unwrap()
        .insert(tenant.to_owned(), image);
    "ready\n".to_owned()
}

async fn upload(State(store): State<Arc<Store>>, headers: HeaderMap) -> Result<String, StatusCode> {
    let _span = info_span!("upload").entered();
    let (tenant, upload) = (tenant_of(&headers), store.last_upload.fetch_add(1, Relaxed));
    for number in 0..PARTS {
        let part = Arc::new(Part {
            body: encode(tenant, 1024),
        });
        store.staged.lock().unwrap().insert((upload, number), part);
    }
    // The leak: this tenant is over its quota, and the early return leaves its parts behind.
    if tenant == "t1234" {
        return Err(StatusCode::PAYMENT_REQUIRED);
    }
    let mut staged = store.staged.lock().unwrap();
    let parts = (0..PARTS).filter_map(|number| staged.remove(&(upload, number)));
    Ok(format!(
        "{} bytes\n",
        parts.map(|part| part.body.len()).sum::<usize>()
    ))
}

async fn status(State(store): State<Arc<Store>>) -> String {
    format!("{} parts are staged\n", store.staged.lock().unwrap().len())
}

async fn trace_request(request: Request, next: Next) -> Response {
    let span = info_span!(
        "request",
        route = request.uri().path(),
        tenant = tenant_of(request.headers())
    );
    next.run(request).instrument(span).await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let labels = heapsift::tracing::layer().labels(["route", "tenant"]);
    tracing_subscriber::registry().with(labels).init();

    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:3000".into());
    let app = Router::new()
        .route("/preview", get(preview))
        .route("/upload", get(upload))
        .layer(from_fn(trace_request))
        .route("/", get(status))
        .route("/ping", get(async || "pong\n"))
        .nest_service("/debug/heap", heapsift::http::service())
        .with_state(Arc::default());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("http://{}", listener.local_addr()?);
    let interrupted = async { drop(tokio::signal::ctrl_c().await) };
    Ok(axum::serve(listener, app)
        .with_graceful_shutdown(interrupted)
        .await?)
}

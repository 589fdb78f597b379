//! An axum service with a leak, and the heap profile on a route of its own server.
//!
//! `cargo run --release --example service -- 127.0.0.1:3000`, then load `/` and run
//! `go tool pprof http://127.0.0.1:3000/debug/pprof/heap`.

use std::error::Error;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use heapsift::Format;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

type Sessions = Arc<Mutex<Vec<String>>>;

/// The leak: nothing ever ends a session.
#[inline(never)]
fn open_session(sessions: &Sessions) -> usize {
    let mut sessions = sessions.lock().unwrap();
    let token = format!("{:0>200}", sessions.len());
    sessions.push(token);
    sessions.len()
}

async fn greet(State(sessions): State<Sessions>) -> String {
    format!("session {}\n", open_session(&sessions))
}

/// axum sends a `Vec<u8>` as `application/octet-stream`, which is what collectors want.
async fn heap_profile() -> Result<Vec<u8>, (StatusCode, String)> {
    let make = || {
        let mut body = Vec::new();
        heapsift::snapshot()?.write(Format::Pprof, &mut body)?;
        Ok::<_, heapsift::Error>(body)
    };
    let failed = |error: &dyn Error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string());
    // Naming reads debug info, which is too slow for the executor's threads.
    let made = tokio::task::spawn_blocking(make)
        .await
        .map_err(|error| failed(&error))?;
    made.map_err(|error| failed(&error))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:3000".into());
    let app = Router::new()
        .route("/", get(greet))
        .route("/ping", get(async || "pong\n"))
        .route("/debug/pprof/heap", get(heap_profile))
        .with_state(Sessions::default());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("http://{}", listener.local_addr()?);
    let interrupted = async { drop(tokio::signal::ctrl_c().await) };
    Ok(axum::serve(listener, app)
        .with_graceful_shutdown(interrupted)
        .await?)
}

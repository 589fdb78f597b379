//! A tokio server prices JSON orders for many clients, over in-process connections.

use crate::Work;
use crate::json::order;
use crate::text::joined;
use fastrand::Rng;
use protocol::Job;
use serde_json::{Value, json};
use std::io;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::runtime::Builder;

const WORKERS: usize = 2;
const CLIENTS: usize = 64;
const REQUESTS_A_CLIENT: u64 = 700;
const CONNECTION_BUFFER: usize = 4096;

pub(crate) fn prepare(mut rng: Rng, job: Job) -> Work {
    let count = job.turns(REQUESTS_A_CLIENT) as usize;
    let requests: Arc<str> = (joined(&mut rng, count, "\n", order) + "\n").into();
    Box::new(move || {
        let runtime = Builder::new_multi_thread().worker_threads(WORKERS).build();
        let work = connect_all(&requests);
        runtime
            .and_then(|runtime| runtime.block_on(work))
            .expect("every request is answered")
    })
}

async fn connect_all(requests: &Arc<str>) -> io::Result<u64> {
    let mut clients = Vec::new();
    for _ in 0..CLIENTS {
        let (near, far) = tokio::io::duplex(CONNECTION_BUFFER);
        tokio::spawn(serve(far));
        clients.push(tokio::spawn(ask(near, Arc::clone(requests))));
    }
    let mut received = 0;
    for client in clients {
        received += client.await??;
    }
    Ok(received)
}

async fn ask(connection: DuplexStream, requests: Arc<str>) -> io::Result<u64> {
    let mut replies = BufReader::new(connection).lines();
    let mut received = 0;
    for request in requests.split_inclusive('\n') {
        replies.get_mut().write_all(request.as_bytes()).await?;
        let reply = replies
            .next_line()
            .await?
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        received += reply.len() as u64;
    }
    Ok(received)
}

async fn serve(connection: DuplexStream) -> io::Result<()> {
    let mut requests = BufReader::new(connection).lines();
    while let Some(request) = requests.next_line().await? {
        let reply = tokio::spawn(price(request)).await??;
        requests.get_mut().write_all(reply.as_bytes()).await?;
    }
    Ok(())
}

async fn price(request: String) -> io::Result<String> {
    let order: Value = serde_json::from_str(&request)?;
    let items = order["items"].as_array().into_iter().flatten();
    let cents: u64 = items
        .filter_map(|item| Some(item["count"].as_u64()? * item["cents"].as_u64()?))
        .sum();
    let reply = json!({ "id": order["id"], "customer": order["customer"], "cents": cents });
    Ok(format!("{reply}\n"))
}

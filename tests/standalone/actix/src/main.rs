//! Leaks all the time, and has the routes under `/debug/heap`. It prints its URL.

use std::hint::black_box;
use std::time::Duration;
use std::{io, thread};

use actix_web::http::StatusCode;
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, rt, web};

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

async fn heap(request: HttpRequest) -> HttpResponse {
    let (head, body) = heapsift::http::respond(request.uri().to_string())
        .await
        .into_parts();
    let mut response = HttpResponse::build(StatusCode::from_u16(head.status.as_u16()).unwrap());
    for (name, value) in &head.headers {
        response.insert_header((name.as_str(), value.as_bytes()));
    }
    response.body(body)
}

#[inline(never)]
fn encode() {
    black_box(vec![1_u8; 4096]).leak();
}

fn main() -> io::Result<()> {
    thread::spawn(|| {
        for _ in 0..100_000 {
            encode();
            thread::sleep(Duration::from_millis(2));
        }
    });
    let app = || App::new().route("/debug/heap/{route:.*}", web::to(heap));
    let server = HttpServer::new(app).workers(1).bind("127.0.0.1:0")?;
    println!("http://{}", server.addrs()[0]);
    rt::System::new().block_on(async { server.run().await })
}

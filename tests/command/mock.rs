//! A server on loopback that answers as it is told, and notes what it was asked.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{mem, thread};

pub(crate) struct Mock {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// With none, a request is left waiting.
    answer: Option<Vec<u8>>,
    targets: Vec<String>,
    last_head: Vec<String>,
    waiting: Vec<TcpStream>,
}

impl Mock {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let target = head.first().and_then(|line| line.split(' ').nth(1));
                let mut state = shared.lock().unwrap();
                state.targets.extend(target.map(str::to_owned));
                state.last_head = head;
                match &state.answer {
                    Some(answer) => _ = stream.write_all(answer),
                    None => state.waiting.push(stream),
                }
            }
        });
        Self { url, state }
    }

    /// `head` is the status, and any headers on lines of their own.
    pub(crate) fn answer(&self, head: &str, body: &[u8]) {
        let head = format!("HTTP/1.1 {head}\nContent-Length: {}\n\n", body.len());
        self.answer_raw(Some(
            &[head.replace('\n', "\r\n").as_bytes(), body].concat(),
        ));
    }

    pub(crate) fn answer_raw(&self, bytes: Option<&[u8]>) {
        self.state.lock().unwrap().answer = bytes.map(<[u8]>::to_vec);
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn is_holding_a_request(&self) -> bool {
        !self.state.lock().unwrap().waiting.is_empty()
    }

    /// The lines of the last request, up to its body.
    pub(crate) fn last_head(&self) -> Vec<String> {
        self.state.lock().unwrap().last_head.clone()
    }

    /// The paths and queries that were asked for since the last call.
    pub(crate) fn take_targets(&self) -> Vec<String> {
        mem::take(&mut self.state.lock().unwrap().targets)
    }
}

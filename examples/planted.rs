//! An order service with four planted memory problems, and two things that only look like leaks.
//!
//! Run it, and find each marked line in the report: `cargo run --example planted`.
//! The marked functions are never inlined, so that a build without debug info can name them too.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;

use serde::Deserialize;
use tokio::sync::mpsc;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

const ORDERS: u32 = 50_000;
const CUSTOMERS: u32 = 8_000;

#[derive(Deserialize)]
struct Order {
    id: u32,
    customer: u32,
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    product: String,
    cents: u32,
}

#[derive(Default)]
struct Service {
    audit_log: Vec<String>,
    greetings: HashMap<u32, String>,
    unsent: Vec<String>,
    cents_by_product: BTreeMap<String, u64>,
    checksum: u64,
}

impl Service {
    fn handle(&mut self, message: &str) -> serde_json::Result<()> {
        let order: Order = serde_json::from_str(message)?;
        self.greet(order.customer);
        for item in &order.items {
            self.checksum += ledger_key(&order, item).len() as u64;
        }
        if order.id.is_multiple_of(5) {
            self.audit(message);
        }
        if order.id.is_multiple_of(25) {
            self.checksum += instalments(&order).len() as u64;
        }
        match order.id {
            10_000..25_000 => self.queue_receipt(message),
            25_000 => self.checksum += std::mem::take(&mut self.unsent).len() as u64,
            35_000 => self.checksum += export(&self.audit_log),
            _ => {}
        }
        for item in order.items {
            *self.cents_by_product.entry(item.product).or_default() += u64::from(item.cents);
        }
        Ok(())
    }

    /// Nothing ever trims the log. It is freed when `main` returns, so no leak checker sees it.
    #[inline(never)]
    fn audit(&mut self, message: &str) {
        self.audit_log.push(message.to_owned()); // planted: leak
    }

    /// A cache that is full once every customer has ordered.
    #[inline(never)]
    fn greet(&mut self, customer: u32) {
        let greeting = self.greetings.entry(customer);
        greeting.or_insert_with(|| "Thank you for your order! ".repeat(10)); // decoy: cache
    }

    /// A batch that grows for a while, and is then sent and freed.
    #[inline(never)]
    fn queue_receipt(&mut self, message: &str) {
        self.unsent.push(message.to_owned()); // decoy: batch
    }
}

/// A new string for every item, dropped at once.
#[inline(never)]
fn ledger_key(order: &Order, item: &Item) -> String {
    format!("{}/{}/{}", order.customer, order.id, item.product) // planted: churn
}

/// The length is known, but the vector is left to find it by doubling.
#[inline(never)]
fn instalments(order: &Order) -> Vec<u64> {
    let mut days = Vec::new();
    for day in 0..1000 {
        days.push(u64::from(order.id + day)); // planted: regrowth
    }
    days
}

/// Lays out the whole log in memory, where one page at a time would do.
#[inline(never)]
fn export(log: &[String]) -> u64 {
    const PAGE: usize = 4096;
    let mut pages = vec![b' '; log.len() * PAGE]; // planted: peak
    for (page, entry) in pages.chunks_mut(PAGE).zip(log) {
        page[..entry.len()].copy_from_slice(entry.as_bytes());
    }
    black_box(pages).len() as u64
}

fn message(id: u32) -> String {
    use std::fmt::Write;
    let customer = id.wrapping_mul(7919) % CUSTOMERS;
    let mut text = String::with_capacity(256);
    _ = write!(text, r#"{{"id":{id},"customer":{customer},"items":["#);
    for item in 0..4 {
        let (product, cents) = ((id + item * 31) % 500, 99 + id % 900);
        _ = write!(
            text,
            r#"{{"product":"product-{product:04}","cents":{cents}}},"#
        );
    }
    text.pop();
    text + "]}"
}

#[tokio::main]
async fn main() -> serde_json::Result<()> {
    let (orders, mut inbox) = mpsc::channel(64);
    tokio::spawn(async move {
        for id in 0..ORDERS {
            if orders.send(message(id)).await.is_err() {
                break;
            }
        }
    });
    let mut service = Service::default();
    while let Some(message) = inbox.recv().await {
        service.handle(&message)?;
    }
    println!(
        "{} products sold, checksum {}",
        service.cents_by_product.len(),
        service.checksum
    );
    Ok(())
}

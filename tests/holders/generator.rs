//! A seeded program with several leaks at once, whose true owners it writes down.
//!
//! Each leak has its own line, an owner, a place for that owner, a depth of wrappers around its
//! values, and decoys that point to those values without owning them.

use std::any::Any;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, LinkedList, VecDeque};
use std::fmt::Write;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::{env, fs, mem, thread};

use tokio::runtime::{Builder, Runtime};

macro_rules! lines {
    ($($name:ident $filler:literal)*) => {
        $(#[inline(never)]
        fn $name(size: usize) -> Vec<u8> {
            black_box(vec![$filler; size])
        })*
        const LINES: &[(&str, fn(usize) -> Vec<u8>)] = &[$((stringify!($name), $name)),*];
    };
}
lines!(leak_a 1 leak_b 2 leak_c 3 leak_d 4 leak_e 5 leak_f 6);

struct Random(u64);

impl Random {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % count
    }

    fn take<T>(&mut self, items: &mut Vec<T>) -> T {
        items.swap_remove(self.below(items.len()))
    }
}

/// No type tells what is in it, as with a program's own structs.
#[expect(dead_code, reason = "the values are only held")]
enum Value {
    Bytes(Vec<u8>),
    Boxed(Box<Value>),
    Counted(Arc<Value>),
    Listed(Vec<Value>),
    Mapped(HashMap<u8, Value>),
}

#[inline(never)]
fn wrap(value: Value, kind: usize) -> Value {
    match kind {
        0 => Value::Boxed(Box::new(value)),
        1 => Value::Counted(Arc::new(value)),
        2 => Value::Listed(vec![value]),
        _ => Value::Mapped(HashMap::from([(0, value)])),
    }
}

type Held = Box<dyn Any + Send + Sync>;
type Values<'a> = &'a mut dyn Iterator<Item = (u64, Value)>;
/// It takes all the values, and returns what has them.
type Owner = fn(Values<'_>, &Runtime) -> Held;

#[inline(never)]
fn in_hash_map(values: Values<'_>, _: &Runtime) -> Held {
    let mut map = HashMap::new();
    values.for_each(|(key, value)| drop(map.insert(key, value)));
    Box::new(map)
}

#[inline(never)]
fn in_tree(values: Values<'_>, _: &Runtime) -> Held {
    let mut tree = BTreeMap::new();
    values.for_each(|(key, value)| drop(tree.insert(key * 7919 % 65_521, value)));
    Box::new(tree)
}

#[inline(never)]
fn in_vector(values: Values<'_>, _: &Runtime) -> Held {
    let mut vector = Vec::new();
    values.for_each(|(_, value)| vector.push(value));
    Box::new(vector)
}

#[inline(never)]
fn in_deque(values: Values<'_>, _: &Runtime) -> Held {
    let mut deque = VecDeque::new();
    values.for_each(|(_, value)| deque.push_front(value));
    Box::new(deque)
}

#[inline(never)]
fn in_linked_list(values: Values<'_>, _: &Runtime) -> Held {
    let mut list = LinkedList::new();
    values.for_each(|entry| list.push_back(entry));
    Box::new(list)
}

#[inline(never)]
fn in_channel(values: Values<'_>, _: &Runtime) -> Held {
    let (sender, receiver) = mpsc::channel();
    values.for_each(|(_, value)| sender.send(value).unwrap());
    Box::new((sender, Mutex::new(receiver)))
}

#[inline(never)]
fn in_tokio_channel(values: Values<'_>, _: &Runtime) -> Held {
    let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
    values.for_each(|(_, value)| assert!(sender.send(value).is_ok()));
    Box::new((sender, receiver))
}

#[inline(never)]
fn in_tasks(values: Values<'_>, runtime: &Runtime) -> Held {
    for (_, value) in values {
        runtime.spawn(async move {
            std::future::pending::<()>().await;
            black_box(&value);
        });
    }
    Box::new(())
}

#[inline(never)]
fn in_map_of_lists(values: Values<'_>, _: &Runtime) -> Held {
    let mut map = HashMap::<_, Vec<_>>::new();
    values.for_each(|(key, value)| map.entry(key / 3).or_default().push(value));
    Box::new(map)
}

/// Its other owner is `also_shared`.
#[inline(never)]
fn shared(values: Values<'_>, _: &Runtime) -> Held {
    let mut vector = Vec::new();
    values.for_each(|(_, value)| vector.push(Arc::new(value)));
    Box::new((also_shared(&vector), vector))
}

#[inline(never)]
fn also_shared(values: &[Arc<Value>]) -> HashMap<usize, Arc<Value>> {
    values.iter().cloned().enumerate().collect()
}

#[inline(never)]
fn forgotten(values: Values<'_>, _: &Runtime) -> Held {
    values.for_each(|(_, value)| mem::forget(black_box(value)));
    Box::new(())
}

#[inline(never)]
fn in_cycles(values: Values<'_>, _: &Runtime) -> Held {
    struct Peer(
        Mutex<Option<Arc<Peer>>>,
        #[expect(dead_code, reason = "it is only held")] Option<Value>,
    );
    for (_, value) in values {
        let first = Arc::new(Peer(Mutex::new(None), Some(value)));
        let second = Arc::new(Peer(Mutex::new(Some(first.clone())), None));
        *black_box(&first).0.lock().unwrap() = Some(second);
    }
    Box::new(())
}

macro_rules! named {
    ($($function:ident),*) => { vec![$((stringify!($function), $function as _)),*] };
}

/// It takes all the values and gives them on, and returns what still points to them.
type Decoy = fn(Vec<Value>) -> (Vec<Value>, Held);

#[inline(never)]
fn weak_map(values: Vec<Value>) -> (Vec<Value>, Held) {
    let counted = Vec::from_iter(values.into_iter().map(Arc::new));
    let map: HashMap<usize, Weak<Value>> = counted.iter().map(Arc::downgrade).enumerate().collect();
    (
        counted.into_iter().map(Value::Counted).collect(),
        Box::new(map),
    )
}

#[inline(never)]
fn borrowing_index(values: Vec<Value>) -> (Vec<Value>, Held) {
    let boxed = Vec::from_iter(values.into_iter().map(Box::new));
    // SAFETY: the boxes stay where they are, and the index is never read.
    let index: Vec<&'static Value> = boxed
        .iter()
        .map(|it| unsafe { &*std::ptr::from_ref(&**it) })
        .collect();
    (
        boxed.into_iter().map(Value::Boxed).collect(),
        Box::new(index),
    )
}

#[inline(never)]
fn emptied_map(values: Vec<Value>) -> (Vec<Value>, Held) {
    let mut map: HashMap<usize, Value> = values.into_iter().enumerate().collect();
    let values = (0..map.len())
        .filter_map(|key| black_box(&mut map).remove(&key))
        .collect();
    (values, Box::new(map))
}

#[inline(never)]
fn drained_vector(values: Vec<Value>) -> (Vec<Value>, Held) {
    let mut vector = Vec::with_capacity(values.len());
    vector.extend(values);
    let values = std::iter::from_fn(|| black_box(&mut vector).pop()).collect();
    (values, Box::new(vector))
}

#[inline(never)]
fn drained_deque(values: Vec<Value>) -> (Vec<Value>, Held) {
    let mut deque = VecDeque::with_capacity(values.len() + 1);
    deque.extend(values);
    let values = std::iter::from_fn(|| black_box(&mut deque).pop_front()).collect();
    (values, Box::new(deque))
}

struct Store(#[expect(dead_code, reason = "it is only held")] Held);

static GLOBAL: Mutex<Vec<Held>> = Mutex::new(Vec::new());
static DECOYS: Mutex<Vec<Held>> = Mutex::new(Vec::new());
thread_local! {
    static LOCAL: RefCell<Vec<Held>> = const { RefCell::new(Vec::new()) };
}

/// Replaces blocks without a break. Their unused capacity has whatever was there before.
fn churn(is_done: &AtomicBool) {
    let (mut random, mut recent, mut names) = (Random(7), VecDeque::new(), HashMap::new());
    while !is_done.load(Relaxed) {
        for _ in 0..100 {
            let mut scratch = Vec::<u8>::with_capacity(16 + random.below(2000));
            scratch.push(1);
            recent.push_back(black_box(scratch));
            recent.drain(..recent.len().saturating_sub(1000));
            names.insert(
                random.below(3000),
                format!("name {}", random.below(1 << 30)),
            );
        }
        thread::sleep(std::time::Duration::from_micros(200));
    }
}

/// Saves `now.json`. Each line of `truth` has a leak's line, its owner, its place and its decoy.
pub(crate) fn leaking() {
    let mut random = Random(env::var("GRAPH").unwrap().parse().unwrap());
    random.below(2);
    let mut owners: Vec<(&str, Owner)> = named![
        in_hash_map,
        in_tree,
        in_vector,
        in_deque,
        in_linked_list,
        in_channel,
        in_tokio_channel,
        in_tasks,
        in_map_of_lists,
        shared,
        forgotten,
        in_cycles
    ];
    let decoys: Vec<(&str, Decoy)> = named![
        weak_map,
        borrowing_index,
        emptied_map,
        drained_vector,
        drained_deque
    ];
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .build()
        .unwrap();
    let (is_done, mut truth, mut locals) =
        (AtomicBool::new(false), String::new(), Vec::<Held>::new());
    thread::scope(|scope| {
        scope.spawn(|| churn(&is_done));
        for &(line, payload) in LINES {
            let size = [100, 400, 1500, 6000][random.below(4)];
            let wrappers = Vec::from_iter((0..random.below(4)).map(|_| random.below(4)));
            let mut value = |_| {
                let bytes = Value::Bytes(payload(size + random.below(size)));
                wrappers
                    .iter()
                    .fold(bytes, |value, &kind| wrap(value, kind))
            };
            let mut values = Vec::from_iter((0..((3 << 20) / size).max(1500)).map(&mut value));
            let decoy = decoys.get(random.below(decoys.len() + 3));
            if let Some((_, decoy)) = decoy {
                let held;
                (values, held) = decoy(values);
                DECOYS.lock().unwrap().push(held);
            }
            let (owner, own) = random.take(&mut owners);
            let held = own(&mut (0..).zip(values), &runtime);
            let place = ["GLOBAL", "LOCAL", "stack", "Store", "task"][random.below(5)];
            match place {
                "GLOBAL" => GLOBAL.lock().unwrap().push(held),
                "LOCAL" => LOCAL.with_borrow_mut(|it| it.push(held)),
                "stack" => locals.push(held),
                "Store" => locals.push(Box::new(Arc::new(Store(held)))),
                _ => drop(runtime.spawn(async move {
                    std::future::pending::<()>().await;
                    black_box(&held);
                })),
            }
            let decoy = decoy.map_or("none", |it| it.0);
            writeln!(truth, "{line} {owner} {place} {decoy} {size} {wrappers:?}").unwrap();
        }
        heapsift::snapshot().unwrap().save("now.json").unwrap();
        is_done.store(true, Relaxed);
    });
    fs::write("truth", truth).unwrap();
    mem::forget(black_box((locals, runtime)));
}

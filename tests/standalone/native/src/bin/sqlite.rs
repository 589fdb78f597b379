//! Inserts and queries rows with the system's SQLite, and prints the CPU time that it took.
//!
//! `sqlite ROUNDS [leak]`. With `leak`, one query's statements are never finalized.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;

#[cfg(feature = "malloc")]
#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

const SQLITE_ROW: c_int = 100;

#[link(name = "sqlite3")]
unsafe extern "C" {
    fn sqlite3_open(name: *const c_char, database: *mut *mut c_void) -> c_int;
    fn sqlite3_prepare_v2(
        database: *mut c_void,
        sql: *const c_char,
        length: c_int,
        statement: *mut *mut c_void,
        tail: *mut *const c_char,
    ) -> c_int;
    fn sqlite3_step(statement: *mut c_void) -> c_int;
    fn sqlite3_finalize(statement: *mut c_void) -> c_int;
}

struct Database(*mut c_void);

impl Database {
    fn in_memory() -> Self {
        let mut database = null_mut();
        // SAFETY: the name is a C string, and `database` is writable.
        let status = unsafe { sqlite3_open(c":memory:".as_ptr(), &mut database) };
        assert_eq!(status, 0);
        Self(database)
    }

    fn execute(&self, sql: &CStr) {
        let mut statement = null_mut();
        // SAFETY: the database is open, and the statement is finalized once.
        unsafe {
            assert_eq!(
                sqlite3_prepare_v2(self.0, sql.as_ptr(), -1, &mut statement, null_mut()),
                0
            );
            while sqlite3_step(statement) == SQLITE_ROW {}
            assert_eq!(sqlite3_finalize(statement), 0);
        }
    }

    #[inline(never)]
    fn count_and_forget(&self) {
        let (sql, mut statement) = (c"SELECT count(*) FROM orders WHERE id = 7", null_mut());
        // SAFETY: the database is open.
        unsafe {
            sqlite3_prepare_v2(self.0, sql.as_ptr(), -1, &mut statement, null_mut()); // The leak.
            while sqlite3_step(statement) == SQLITE_ROW {}
        }
    }
}

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn main() {
    let mut arguments = std::env::args().skip(1);
    let rounds: u64 = arguments
        .next()
        .expect("a number of rounds")
        .parse()
        .unwrap();
    let leaks = arguments.next().is_some();

    let (database, start) = (Database::in_memory(), cpu_seconds());
    database.execute(c"CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, total REAL)");
    database.execute(c"CREATE INDEX by_customer ON orders (customer)");
    for round in 0..rounds {
        let (id, customer) = (round % 2000, round * 7919 % 500);
        for sql in [
            format!("REPLACE INTO orders VALUES ({id}, 'customer {customer}', {round}.5)"),
            format!(
                "SELECT id, upper(customer), total FROM orders WHERE customer = 'customer {customer}' ORDER BY total"
            ),
        ] {
            database.execute(&CString::new(sql).unwrap());
        }
        if leaks {
            database.count_and_forget();
        }
    }
    println!("{}", cpu_seconds() - start);
}

//! Saving and loading.

use std::{fs, io};

use heapsift_profile::{Error, ErrorKind, Format, Profile};
use heapsift_reports::{Style, save, summary, write};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::builder::{ordinary, written};

fn load(bytes: impl AsRef<[u8]>) -> Result<Profile, Error> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("heap.json");
    fs::write(&path, bytes).unwrap();
    Profile::load(path)
}

fn document() -> Value {
    serde_json::from_str(&written(&ordinary(), Format::Json)).unwrap()
}

#[test]
fn a_loaded_profile_is_the_saved_one() {
    let folder = tempdir().unwrap();
    let (json, text) = (
        folder.path().join("heap.JSON"),
        folder.path().join("heap.txt"),
    );
    let mut profile = ordinary();
    profile.heaps.rust_mut()[0].allocated_count = 1e6 / 3.0;
    save(&profile, &json).unwrap();
    save(&profile, &text).unwrap();
    let loaded = Profile::load(&json).unwrap();
    assert_eq!(loaded, profile);
    assert_eq!(
        written(&loaded, Format::Text),
        fs::read_to_string(&text).unwrap()
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    assert_eq!(
        Profile::load(&text).unwrap_err().kind(),
        ErrorKind::UnknownFormat
    );
}

#[test]
fn a_gzipped_profile_is_the_same_and_must_be_whole() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("heap.json.GZ");
    save(&ordinary(), &path).unwrap();
    assert_eq!(Profile::load(&path).unwrap(), ordinary());

    let packed = fs::read(&path).unwrap();
    let unpacked = io::read_to_string(flate2::read::GzDecoder::new(&*packed)).unwrap();
    assert_eq!(unpacked, written(&ordinary(), Format::Json));

    let mut flipped = packed.clone();
    flipped[packed.len() - 6] ^= 1;
    let mut pprof = Vec::new();
    write(&ordinary(), Format::Pprof, &mut pprof).unwrap();
    for (bytes, cause) in [
        (&packed[..packed.len() / 2], "gzip is damaged"),
        (&flipped, "gzip is damaged"),
        (&pprof, "pprof"),
    ] {
        let error = load(bytes).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadProfile);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn an_edited_file_reads_the_same() {
    let mut document = document();
    document["from_a_later_release"] = json!([1]);
    document["sites"][0]["likewise"] = json!({});
    let edited = format!("\u{feff}{document:#}").replace('\n', "\r\n");
    assert_eq!(load(edited).unwrap(), ordinary());
}

#[test]
fn the_fixed_fields_are_enough() {
    let profile = load(
        r#"{ "format": "heapsift", "version": 1,
        "totals": { "allocated_bytes": 9000, "live_bytes": 0, "peak_bytes": 4096 },
        "frames": [{ "function": "app::load", "file": "src/main.rs", "line": 12 }],
        "nodes": [{ "frame": 0, "parent": null }],
        "phases": [{ "name": "parse", "parent": null, "count": 3, "total_ns": 9100, "exclusive_ns": 9100 }],
        "sites": [{ "node": 0, "phase": 0, "samples": 2, "allocated_bytes": 8192, "allocated_count": 128.0,
            "allocated_bytes_variance": 3.3e7, "live_bytes": 0, "live_count": 0, "peak_bytes": 4096, "peak_count": 64.0 }],
        "heaps": [{ "name": "arena", "sites": [] }] }"#,
    );
    assert!(summary(&profile.unwrap(), Style::default()).contains("app::load  src/main.rs:12"));
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let with = |pointer: &str, value: Value| {
        let mut document = document();
        *document.pointer_mut(pointer).unwrap() = value;
        document.to_string().into_bytes()
    };
    for (bytes, cause) in [
        (Vec::new(), "empty"),
        (
            document().to_string().as_bytes()[..500].to_vec(),
            "cut short",
        ),
        (b"profile: 1".to_vec(), "not JSON"),
        (b"\xff\xfe{\0".to_vec(), "UTF-16"),
        (br#"{"dhatFileVersion": 2}"#.to_vec(), "DHAT"),
        (with("/format", json!("other")), "not a heapsift profile"),
        (
            br#"{"format": "heapsift", "version": 2, "sites": 0}"#.to_vec(),
            "version 2",
        ),
        (with("/sites/0/allocated_bytes", json!(-1)), "damaged"),
        (
            with("/nodes/1/frame", json!(999)),
            "node 1 refers to frame 999",
        ),
        (with("/sites/0/live_count", json!(-2.5)), "-2.5e0 cannot be"),
        (with("/sizes/bins/0/1", json!(1e300)), "1e300 cannot be"),
        (with("/nodes/1/parent", json!(1)), "node 1 has parent 1"),
        (with("/phases/0/parent", json!(1)), "phase 0 has parent 1"),
        (with("/sites/1/phase", json!(2)), "site 1 refers to phase 2"),
        (
            with("/heaps/0/sites/0/node", json!(999)),
            "refers to node 999",
        ),
        (
            with("/frames/0", json!({ "module": 1 })),
            "refers to module 1",
        ),
    ] {
        let error = load(bytes).unwrap_err();
        let message = error.to_string();
        assert!(
            message.contains("heap.json") && message.contains(cause),
            "{message}"
        );
        assert_eq!(error.kind(), ErrorKind::BadProfile);
    }
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let sparse = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    sparse.as_file().set_len((1 << 30) + 1).unwrap();
    assert_eq!(
        Profile::load(&sparse).unwrap_err().kind(),
        ErrorKind::Io(io::ErrorKind::FileTooLarge)
    );
}

#[test]
fn a_failed_save_names_the_file_and_leaves_nothing() {
    let folder = tempdir().unwrap();
    for name in ["missing/heap.json", "heap.svg"] {
        let error = save(&ordinary(), folder.path().join(name)).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_closed_pipe_can_be_told() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let error = write(&ordinary(), Format::Json, writer).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io(io::ErrorKind::BrokenPipe));
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through_and_a_mode_is_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempdir().unwrap();
    let (link, target) = (
        folder.path().join("link.json"),
        folder.path().join("target.json"),
    );
    symlink("target.json", &link).unwrap();
    save(&Profile::default(), &link).unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o600)).unwrap();
    save(&ordinary(), &link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(Profile::load(&target).unwrap(), ordinary());
    assert_eq!(
        target.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[cfg(unix)]
#[test]
fn a_fifo_is_written_to_and_not_replaced() {
    let folder = tempdir().unwrap();
    let fifo = folder.path().join("heap.json");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&fifo)
            .status()
            .unwrap()
            .success()
    );
    let reader = std::thread::spawn({
        let fifo = fifo.clone();
        move || Profile::load(fifo)
    });
    save(&ordinary(), &fifo).unwrap();
    assert!(!fifo.is_file());
    assert_eq!(reader.join().unwrap().unwrap(), ordinary());
}

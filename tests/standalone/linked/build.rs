//! Compiles the C frames twice: with unwind tables, and without.

fn main() {
    println!("cargo::rerun-if-changed=src/frames.c");
    for (name, tables) in [("c_with_tables", "-f"), ("c_without_tables", "-fno-")] {
        cc::Build::new()
            .file("src/frames.c")
            .define("NAME", name)
            .opt_level(2)
            .flags(
                ["asynchronous-unwind-tables", "unwind-tables"]
                    .map(|kind| format!("{tables}{kind}")),
            )
            .flags(["-Wpedantic", "-fanalyzer"])
            .warnings_into_errors(true)
            .compile(name);
    }
}

//! Compiles the relay that runs inside a pod's namespaces, for the library to embed.

use std::{env, error::Error, fs, path::Path, process::Command};

const SOURCE: &str = "relay/main.rs";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    let program = Path::new(&env::var("OUT_DIR")?).join("relay");
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(fs::write(program, "")?);
    }
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args([SOURCE, "--edition=2024", "-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols"]);
    // A static kubegale must not embed a program that needs the builder's libc.
    if env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|it| it.contains("crt-static")) {
        rustc.arg("-Ctarget-feature=+crt-static");
    }
    rustc.args(env::var("RUSTC_LINKER").map(|it| format!("-Clinker={it}")));
    let status = rustc.args(["--target", &env::var("TARGET")?, "-o"]).arg(program).status()?;
    if status.success() { Ok(()) } else { Err(format!("rustc failed on {SOURCE}").into()) }
}

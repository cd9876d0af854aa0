fn main() {
    // `include_dir!` embeds this folder, but does not tell Cargo to watch it.
    println!("cargo::rerun-if-changed=assets/plugin");
}

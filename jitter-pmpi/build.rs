//! The layer's exit hook and its stubs are used until the process ends, so it is never unloaded.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // `jitter.h` finds the layer by this name, also when it is a PnMPI module.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libjitter.so");
}

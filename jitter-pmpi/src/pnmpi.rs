//! The hooks of a PnMPI module. PnMPI finds the `MPI_*` stubs by name.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::path::Path;
use std::sync::OnceLock;

use jitter_config::Config;

/// The module's `argument` lines.
struct ModuleArguments {
    config: Option<String>,
    seed: Option<String>,
}

static ARGUMENTS: OnceLock<ModuleArguments> = OnceLock::new();

/// Whether this library is a module of a PnMPI stack.
pub fn is_module() -> bool {
    ARGUMENTS.get().is_some()
}

/// The settings from the environment and, in a module, from its arguments.
pub fn resolve_config() -> Result<Config, jitter_config::ConfigError> {
    let path = ARGUMENTS.get().and_then(|arguments| arguments.config.as_deref());
    let seed = ARGUMENTS.get().and_then(|arguments| arguments.seed.as_deref());
    Config::resolve_for_rank(path.map(Path::new), seed)
}

fn read_argument(key: &CStr) -> Option<String> {
    type Service = Option<unsafe extern "C" fn(*const c_char) -> *const c_char>;
    // SAFETY: that is the service's signature, and it returns a C string or null.
    unsafe {
        let service = libc::dlsym(libc::RTLD_DEFAULT, c"PNMPI_Service_GetArgumentSelf".as_ptr());
        let value = std::mem::transmute::<*mut libc::c_void, Service>(service)?(key.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value).to_string_lossy().into())
    }
}

#[unsafe(no_mangle)]
extern "C" fn PNMPI_RegistrationPoint() {
    ARGUMENTS.get_or_init(|| ModuleArguments {
        config: read_argument(c"config"),
        seed: read_argument(c"seed"),
    });
}

//! The Python stack of an mpi4py call, read through the interpreter's own API.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

const MAX_FRAMES: usize = 4;

type Object = *mut c_void;

macro_rules! api {
    ($($name:ident($($arg:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        struct Api { $($name: unsafe extern "C" fn($($arg),*) -> $result,)* }

        impl Api {
            /// `None` before Python 3.9.
            fn load() -> Option<Self> {
                Some(Self { $($name: {
                    let name = concat!(stringify!($name), "\0").as_ptr().cast();
                    // SAFETY: the name is a C string, and the signature is the documented one.
                    unsafe {
                        std::mem::transmute::<Object, Option<unsafe extern "C" fn($($arg),*) -> $result>>(
                            libc::dlsym(libc::RTLD_DEFAULT, name),
                        )?
                    }
                },)* })
            }
        }
    };
}

api! {
    Py_IsInitialized() -> c_int;
    PyGILState_Ensure() -> c_int;
    PyGILState_Release(c_int) -> ();
    PyErr_Occurred() -> Object;
    PyErr_Clear() -> ();
    PyEval_GetFrame() -> Object;
    PyFrame_GetBack(Object) -> Object;
    PyFrame_GetCode(Object) -> Object;
    PyFrame_GetLineNumber(Object) -> c_int;
    PyObject_GetAttrString(Object, *const c_char) -> Object;
    PyUnicode_AsUTF8(Object) -> *const c_char;
    Py_IncRef(Object) -> ();
    Py_DecRef(Object) -> ();
}

/// Files and lines, innermost first. It takes the GIL, so the caller must hold no lock that a
/// thread with the GIL could be waiting for.
pub fn read_python_stack() -> Vec<(String, u32)> {
    static API: OnceLock<Option<Api>> = OnceLock::new();
    let mut frames = Vec::new();
    let Some(api) = API.get_or_init(Api::load) else { return frames };
    // SAFETY: the interpreter is alive, the GIL is held, no exception is pending, and each new
    // reference is dropped once. `Py_IncRef` and `Py_DecRef` accept null.
    unsafe {
        if (api.Py_IsInitialized)() == 0 {
            return frames;
        }
        let gil = (api.PyGILState_Ensure)();
        if (api.PyErr_Occurred)().is_null() {
            let mut frame = (api.PyEval_GetFrame)();
            (api.Py_IncRef)(frame);
            while !frame.is_null() && frames.len() < MAX_FRAMES {
                let code = (api.PyFrame_GetCode)(frame);
                let file = (api.PyObject_GetAttrString)(code, c"co_filename".as_ptr());
                let text =
                    if file.is_null() { std::ptr::null() } else { (api.PyUnicode_AsUTF8)(file) };
                let name = if text.is_null() { c"?" } else { CStr::from_ptr(text) };
                let line = (api.PyFrame_GetLineNumber)(frame);
                frames.push((name.to_string_lossy().into_owned(), line.max(0) as u32));
                (api.PyErr_Clear)();
                let outer_frame = (api.PyFrame_GetBack)(frame);
                [file, code, frame].into_iter().for_each(|object| (api.Py_DecRef)(object));
                frame = outer_frame;
            }
            (api.Py_DecRef)(frame);
        }
        (api.PyGILState_Release)(gil);
    }
    frames
}

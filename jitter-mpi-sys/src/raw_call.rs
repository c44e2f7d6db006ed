//! One call that the program is making, with typed access to its arguments.
//!
//! MPI requires the program to keep the memory behind its arguments valid, and the safe accessors
//! rely on that. They return `None` for a null pointer or a negative length, so that the caller
//! can pass the call on and let the MPI report it.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::NonNull;

use crate::abi::get_abi;
use crate::arrays::{HandleArray, StatusArray};
use crate::buffer::Buffer;
use crate::call::{Call, MAX_ARGUMENT_COUNT};
use crate::handle::{Count, Handle, MpiResult, RawArgument, Request};
use crate::library::{Route, invoke_function};
use crate::parameter::{self, Argument, Parameter};

/// The number of integer arguments that the calling convention passes in registers.
pub const REGISTER_ARGUMENT_COUNT: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };

/// Which function the program has called, and from where.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Caller {
    /// The function.
    pub call: Call,
    /// The return address.
    pub return_address: usize,
    /// The program's stack pointer at the call.
    pub stack_pointer: usize,
}

/// A call whose stack arguments have not been read. A fast path that keeps only this for its
/// fallback does not have to load them.
pub struct RegisterArguments {
    caller: Caller,
    registers: [RawArgument; REGISTER_ARGUMENT_COUNT],
}

impl RegisterArguments {
    /// # Safety
    /// These must describe a call of an intercepted function. Neither the result nor a [`RawCall`]
    /// made from it may be used after that call has returned.
    #[inline(always)]
    pub unsafe fn new(caller: Caller, registers: [RawArgument; REGISTER_ARGUMENT_COUNT]) -> Self {
        Self { caller, registers }
    }

    /// Reads the rest of the arguments.
    #[inline(always)]
    pub fn load_stack_arguments(&self) -> RawCall {
        let stack = self.caller.stack_pointer as *const RawArgument;
        let arguments = std::array::from_fn(|index| {
            match index.checked_sub(REGISTER_ARGUMENT_COUNT) {
                None => self.registers[index],
                // SAFETY: beyond the last argument lie the caller's frames, which are mapped.
                Some(stack_index) => unsafe { stack.add(stack_index).read() },
            }
        });
        RawCall { caller: self.caller, arguments }
    }
}

/// A call in progress.
pub struct RawCall {
    caller: Caller,
    arguments: [RawArgument; MAX_ARGUMENT_COUNT],
}

impl RawCall {
    /// The function and the place from which it was called.
    #[inline(always)]
    pub fn caller(&self) -> Caller {
        self.caller
    }

    /// The function.
    #[inline(always)]
    pub fn function(&self) -> Call {
        self.caller.call
    }

    /// The inverse of [`RegisterArguments::load_stack_arguments`].
    #[inline(always)]
    pub fn to_register_arguments(&self) -> RegisterArguments {
        let registers = std::array::from_fn(|index| self.arguments[index]);
        RegisterArguments { caller: self.caller, registers }
    }

    /// Passes the call to the next tool.
    #[inline(always)]
    pub fn forward(&self) -> MpiResult {
        let (route, function) = (Route::NextTool, self.function());
        // SAFETY: these are the program's arguments, or replacements that `with` has accepted.
        unsafe {
            // Constant lengths let the compiler pass the short forms in registers.
            match function.get_argument_count() {
                ..=6 => invoke_function(route, function, &self.arguments[..6]),
                7 => invoke_function(route, function, &self.arguments[..7]),
                _ => invoke_function(route, function, &self.arguments),
            }
        }
    }

    /// Calls `function` with this call's arguments and a request, which it returns.
    ///
    /// # Safety
    /// `function` must be the nonblocking form of this call, and the request must be complete
    /// before this call returns.
    pub unsafe fn start_nonblocking(&self, route: Route, function: Call) -> MpiResult<Request> {
        let mut request = Request::default();
        let started = Self { caller: Caller { call: function, ..self.caller }, ..*self };
        // SAFETY: the caller guarantees the signature and the lifetime of the buffers.
        unsafe {
            let arguments = started.with(parameter::requests, &raw mut request).arguments;
            invoke_function(route, function, &arguments)?;
        }
        Ok(request)
    }

    /// The argument for `parameter`, if the function has that parameter.
    #[inline(always)]
    pub fn find<P: Parameter>(&self, _parameter: P) -> Option<P::Value> {
        let position = self.function().find_parameter(P::ID)?;
        // SAFETY: the table gives the parameter's position and type.
        Some(unsafe { P::Value::decode(self.arguments[position], self.function()) })
    }

    /// The argument for `parameter`.
    ///
    /// # Panics
    /// If the function has no such parameter.
    #[inline(always)]
    pub fn get<P: Parameter>(&self, parameter: P) -> P::Value {
        self.find(parameter).expect("the function has this parameter")
    }

    /// The same call with `value` for `parameter`.
    ///
    /// # Safety
    /// A pointer must be valid for the call, and for as long as the result is used.
    #[inline(always)]
    pub unsafe fn with<P: Parameter>(&self, _parameter: P, value: P::Value) -> Self {
        let position = self.function().find_parameter(P::ID);
        let mut arguments = self.arguments;
        arguments[position.expect("the function has this parameter")] = value.encode();
        Self { caller: self.caller, arguments }
    }

    /// The `int` that the function sets through `parameter`.
    #[inline(always)]
    pub fn get_output(&self, parameter: impl Parameter<Value = *mut i32>) -> Option<&Cell<i32>> {
        // SAFETY: see the module.
        unsafe { self.get(parameter).cast::<Cell<i32>>().as_ref() }
    }

    /// Where an "any" or "some" completion call puts its index, or its index for each request.
    #[inline(always)]
    pub fn get_indices(&self) -> Option<NonNull<[i32]>> {
        let (start, length) = match self.find(parameter::index) {
            Some(start) => (start, 1),
            None => (self.get(parameter::indices), self.get_request_count()?),
        };
        Some(NonNull::slice_from_raw_parts(NonNull::new(start)?, length))
    }

    /// The handle that the function reads or sets through `parameter`.
    #[inline(always)]
    pub fn get_handle_slot<H: Handle>(
        &self,
        parameter: impl Parameter<Value = *mut H>,
    ) -> Option<HandleArray<'_, H>> {
        // SAFETY: see the module.
        unsafe { HandleArray::from_raw_parts(self.get(parameter), 1) }
    }

    #[inline(always)]
    fn get_request_count(&self) -> Option<usize> {
        self.find(parameter::request_count).unwrap_or(1).try_into().ok()
    }

    /// The request, or the array of requests.
    #[inline(always)]
    pub fn get_requests(&self) -> Option<HandleArray<'_, Request>> {
        let length = self.get_request_count()?;
        // SAFETY: see the module.
        unsafe { HandleArray::from_raw_parts(self.get(parameter::requests), length) }
    }

    /// The status or array of statuses. The inner `None` is `MPI_STATUS_IGNORE`.
    #[inline(always)]
    pub fn get_statuses(&self) -> Option<Option<StatusArray<'_>>> {
        let start = self.get(parameter::statuses);
        if start as RawArgument == get_abi().status_ignore {
            return Some(None);
        }
        let reports_one = self.find(parameter::index).is_some();
        let length = if reports_one { 1 } else { self.get_request_count()? };
        // SAFETY: see the module.
        unsafe { StatusArray::from_raw_parts(start, length) }.map(Some)
    }

    /// The only buffer of a point-to-point call, or the send buffer of a send-receive.
    #[inline(always)]
    pub fn get_buffer(&self) -> Buffer {
        let address = self.get(parameter::buffer);
        // SAFETY: see the module.
        unsafe { Buffer::new(address, self.get(parameter::count), self.get(parameter::datatype)) }
    }

    /// The receive buffer of a send-receive.
    #[inline(always)]
    pub fn get_receive_buffer(&self) -> Buffer {
        let Some(address) = self.find(parameter::receive_buffer) else { return self.get_buffer() };
        let count = self.get(parameter::receive_count);
        // SAFETY: see the module.
        unsafe { Buffer::new(address, count, self.get(parameter::receive_datatype)) }
    }

    /// This rank's operand of a reduction over `rank_count` ranks. `None` if it is empty, starts
    /// at `MPI_BOTTOM`, has no datatype, or has more elements than an `int` can count.
    pub fn get_reduction_operand(&self, rank_count: u32) -> Option<Buffer> {
        use Call::{Ireduce_scatter_block, Reduce_scatter_block};
        let count = match (self.find(parameter::receive_count), self.function().to_base_form()) {
            (None, _) => self.sum_counts(self.get(parameter::receive_counts), rank_count)?,
            (Some(count), Reduce_scatter_block | Ireduce_scatter_block) => {
                count.value.saturating_mul(rank_count.into())
            }
            (Some(count), _) => count.value,
        };
        let count = i32::try_from(count).ok().filter(|&count| count > 0)?;
        let mut address = self.get(parameter::buffer);
        if address as RawArgument == get_abi().in_place {
            address = self.get(parameter::receive_buffer);
        }
        let datatype = self.get(parameter::datatype);
        let is_usable = !address.is_null() && datatype != get_abi().datatype_null;
        // SAFETY: see the module.
        is_usable.then(|| unsafe { Buffer::new(address, Count::from(count), datatype) })
    }

    fn sum_counts(&self, counts: *const c_void, length: u32) -> Option<i64> {
        // SAFETY: see the module.
        let read_count = |index| unsafe {
            match self.function().is_large() {
                true => counts.cast::<i64>().add(index).read(),
                false => counts.cast::<i32>().add(index).read().into(),
            }
        };
        (!counts.is_null()).then(|| (0..length as usize).map(read_count).sum())
    }
}

//! Reads the fields of a record from a byte slice.

use postcard::DeserializerError;
use serde::de::DeserializeOwned;

/// Why a record cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    /// The slice ends inside the record. More input may complete it.
    UnexpectedEnd,
    /// No further input can make the record valid.
    Invalid,
}

impl<PopError, FinalizeError> From<DeserializerError<PopError, FinalizeError>> for DecodeError {
    fn from(error: DeserializerError<PopError, FinalizeError>) -> Self {
        match error {
            DeserializerError::Decode(postcard::DecodeError::Pop(_)) => Self::UnexpectedEnd,
            _ => Self::Invalid,
        }
    }
}

/// The unread part of a slice.
pub struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn read_byte(&mut self) -> Result<u8, DecodeError> {
        self.0.split_off_first().copied().ok_or(DecodeError::UnexpectedEnd)
    }

    /// Reads an unsigned LEB128 number.
    #[inline(always)]
    pub fn read_u64(&mut self) -> Result<u64, DecodeError> {
        let first = self.read_byte()?;
        if first < 0x80 {
            return Ok(first.into());
        }
        std::hint::cold_path();
        let mut value = u64::from(first & 0x7f);
        for shift in (7..u64::BITS).step_by(7) {
            let byte = self.read_byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(DecodeError::Invalid)
    }

    /// Reads an unsigned LEB128 number that must fit 32 bits.
    #[inline(always)]
    pub fn read_u32(&mut self) -> Result<u32, DecodeError> {
        self.read_u64()?.try_into().map_err(|_| DecodeError::Invalid)
    }

    /// Reads a length, and then that many bytes.
    pub fn read_length_prefixed(&mut self) -> Result<&'a [u8], DecodeError> {
        let length = self.read_u32()? as usize;
        self.0.split_off(..length).ok_or(DecodeError::UnexpectedEnd)
    }

    /// Reads a postcard value.
    pub fn read_value<T: DeserializeOwned>(&mut self) -> Result<T, DecodeError> {
        let (value, remainder) = postcard::take_from_bytes(self.0)?;
        self.0 = remainder;
        Ok(value)
    }
}

//! Finding NaN and infinity, which serde_json writes as `null` without a word.

use std::fmt::Error;

use serde::{Serialize, Serializer, ser};

/// Whether every number in a value is finite.
pub(super) fn is_finite(value: &impl Serialize) -> bool {
    value.serialize(FiniteCheck).is_ok()
}

/// A serializer that writes nothing, and fails at a number that is not finite.
struct FiniteCheck;

/// Methods that take these types and accept whatever they are given.
macro_rules! accept {
    ($output:ty = $value:expr; $($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$output, Error> {
            Ok($value)
        }
    )*};
}

/// Methods that take these types and then a value, which they check.
macro_rules! descend {
    ($receiver:ty; $($method:ident($($argument:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(
            self: $receiver,
            $(_: $argument,)*
            value: &T,
        ) -> Result<(), Error> {
            value.serialize(FiniteCheck)
        }
    )*};
}

impl Serializer for FiniteCheck {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Result<(), Error> {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result<(), Error> {
        if number.is_finite() { Ok(()) } else { Err(Error) }
    }

    accept! { () = ();
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_bool(bool)
        serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_struct(&str)
        serialize_unit_variant(&str, u32, &str)
    }

    accept! { Self = Self;
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_struct(&str, usize) serialize_struct_variant(&str, u32, &str, usize)
        serialize_tuple_struct(&str, usize) serialize_tuple_variant(&str, u32, &str, usize)
    }

    descend! { Self;
        serialize_some() serialize_newtype_struct(&str) serialize_newtype_variant(&str, u32, &str)
    }
}

macro_rules! compound {
    ($($kind:ident { $($methods:tt)* })*) => {$(
        impl ser::$kind for FiniteCheck {
            type Ok = ();
            type Error = Error;

            descend! { &mut Self; $($methods)* }
            accept! { () = (); end() }
        }
    )*};
}

compound! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(&str) }
    SerializeStructVariant { serialize_field(&str) }
}

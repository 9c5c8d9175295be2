//! The primitive encodings that all records are built from.

use crate::{Acl, Error, Perms, Result, SessionId, Stat};

pub(crate) const STAT_LEN: usize = 68;

pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(truncated)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<&'a [u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(truncated)?;
        self.0 = rest;
        Ok(array)
    }

    #[inline]
    pub(crate) fn int(&mut self) -> Result<i32> {
        self.array().copied().map(i32::from_be_bytes)
    }

    #[inline]
    pub(crate) fn long(&mut self) -> Result<i64> {
        self.array().copied().map(i64::from_be_bytes)
    }

    #[inline]
    pub(crate) fn bool(&mut self) -> Result<bool> {
        self.array().map(|&[byte]| byte != 0)
    }

    /// A length or a count; `None` is null.
    #[inline]
    pub(crate) fn size(&mut self) -> Result<Option<usize>> {
        match self.int()? {
            -1 => Ok(None),
            size => size.try_into().map(Some).map_err(|_| Error::malformed("a negative length")),
        }
    }

    #[inline]
    pub(crate) fn buffer(&mut self) -> Result<Option<&'a [u8]>> {
        self.size()?.map(|len| self.take(len)).transpose()
    }

    #[inline]
    pub(crate) fn nullable_str(&mut self) -> Result<Option<&'a str>> {
        let text = self.buffer()?.map(std::str::from_utf8).transpose();
        text.map_err(|_| Error::malformed("text that is not UTF-8"))
    }

    #[inline]
    pub(crate) fn str(&mut self) -> Result<&'a str> {
        self.nullable_str().map(Option::unwrap_or_default)
    }

    /// Grows with the elements that decode, never with the count that is claimed.
    pub(crate) fn vec<T>(&mut self, element: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.size()?.unwrap_or(0)).map(|_| element(self)).collect()
    }

    pub(crate) fn acl(&mut self) -> Result<Vec<Acl>> {
        self.vec(|entry| {
            let perms = Perms::from_bits(entry.int()?);
            Ok(Acl::new(perms, entry.str()?.to_owned(), entry.str()?.to_owned()))
        })
    }

    #[inline]
    pub(crate) fn stat(&mut self) -> Result<Stat> {
        // One bounds check, which lets the compiler drop the eleven below.
        let mut fields = Reader(self.array::<STAT_LEN>()?);
        Ok(Stat {
            czxid: fields.long()?,
            mzxid: fields.long()?,
            ctime: fields.long()?,
            mtime: fields.long()?,
            version: fields.int()?,
            cversion: fields.int()?,
            aversion: fields.int()?,
            ephemeral_owner: match fields.long()? {
                // ClickHouse Keeper marks a container with the minimum.
                0 | i64::MIN => None,
                id => Some(SessionId(id)),
            },
            data_length: fields.int()?,
            num_children: fields.int()?,
            pzxid: fields.long()?,
        })
    }
}

#[cold]
fn truncated() -> Error {
    Error::malformed("a record ends too soon")
}

pub(crate) struct Writer<'a>(pub(crate) &'a mut Vec<u8>);

impl Writer<'_> {
    /// Writes what `body` writes, behind its length.
    #[inline]
    pub(crate) fn frame(&mut self, body: impl FnOnce(&mut Self)) {
        let start = self.0.len();
        self.int(0);
        body(self);
        let len = (self.0.len() - start - 4) as i32;
        self.0[start..start + 4].copy_from_slice(&len.to_be_bytes());
    }

    #[inline]
    pub(crate) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    #[inline]
    pub(crate) fn int(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    #[inline]
    pub(crate) fn long(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    #[inline]
    pub(crate) fn bool(&mut self, value: bool) -> &mut Self {
        self.raw(&[value.into()])
    }

    #[inline]
    pub(crate) fn buffer(&mut self, bytes: Option<&[u8]>) -> &mut Self {
        match bytes {
            Some(bytes) => self.int(bytes.len() as i32).raw(bytes),
            None => self.int(-1),
        }
    }

    pub(crate) fn str(&mut self, text: &str) -> &mut Self {
        self.buffer(Some(text.as_bytes()))
    }

    /// One string, from two parts.
    #[inline]
    pub(crate) fn joined(&mut self, [start, end]: [&str; 2]) -> &mut Self {
        self.int((start.len() + end.len()) as i32).raw(start.as_bytes()).raw(end.as_bytes())
    }

    pub(crate) fn strings(&mut self, list: &[&str]) -> &mut Self {
        list.iter().fold(self.int(list.len() as i32), |out, text| out.str(text))
    }

    pub(crate) fn acl(&mut self, list: &[Acl]) -> &mut Self {
        list.iter().fold(self.int(list.len() as i32), |out, entry| {
            out.int(entry.perms.bits()).str(&entry.scheme).str(&entry.id)
        })
    }
}

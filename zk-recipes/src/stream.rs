//! Streams that only an error ends.

use std::{
    fmt,
    sync::{Mutex, PoisonError},
    task::{Context, Poll, ready},
};

use futures_lite::{StreamExt, stream};

use crate::error::{Error, Result};

/// Something that gives one item after another. It is never cancelled in the middle of one.
pub(crate) trait Source: Send + 'static {
    type Item;

    fn next(&mut self) -> impl Future<Output = Result<Self::Item>> + Send;
}

/// Makes a [`Source`] cancel safe, by keeping its future between polls.
pub(crate) struct SourceStream<T> {
    /// The mutex is never locked. It only makes the stream `Sync`.
    items: Mutex<stream::Boxed<Result<T>>>,
    end: Option<Error>,
}

impl<T: 'static> SourceStream<T> {
    pub(crate) fn new(source: impl Source<Item = T>) -> Self {
        let items = stream::unfold(source, |mut source| async {
            let item = source.next().await;
            Some((item, source))
        });
        Self { items: Mutex::new(items.boxed()), end: None }
    }

    /// Gives the error once, and then `None`.
    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        if self.end.is_some() {
            return Poll::Ready(None);
        }
        let item =
            ready!(self.items.get_mut().unwrap_or_else(PoisonError::into_inner).poll_next(cx));
        if let Some(Err(error)) = &item {
            self.end = Some(error.clone());
        }
        Poll::Ready(item)
    }

    /// Gives the error again and again.
    pub(crate) fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let item = ready!(self.poll_next(cx)).or_else(|| self.end.clone().map(Err));
        Poll::Ready(item.expect("only an error ends the stream"))
    }

    pub(crate) async fn recv(&mut self) -> Result<T> {
        std::future::poll_fn(|cx| self.poll_recv(cx)).await
    }
}

impl<T> fmt::Debug for SourceStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceStream").field("end", &self.end).finish_non_exhaustive()
    }
}

/// Gives a newtype of [`SourceStream`] its `recv`, its `try_recv` and its `Stream`.
macro_rules! source_stream {
    ($name:ident $(<$param:ident>)?, $item:ty) => {
        impl$(<$param: 'static>)? $name$(<$param>)? {
            /// The next item, or the error that ended the stream. Cancel safe.
            pub async fn recv(&mut self) -> $crate::error::Result<$item> {
                self.0.recv().await
            }

            /// Like [`recv`](Self::recv), but `None` rather than wait. If the next item takes a
            /// request, this sends it, and a later call gives the item.
            pub fn try_recv(&mut self) -> Option<$crate::error::Result<$item>> {
                futures_util::FutureExt::now_or_never(self.0.recv())
            }
        }

        /// Yields the error that ends it once, and then `None`.
        impl$(<$param: 'static>)? futures_core::Stream for $name$(<$param>)? {
            type Item = $crate::error::Result<$item>;

            fn poll_next(
                mut self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<Option<Self::Item>> {
                self.0.poll_next(cx)
            }
        }
    };
}
pub(crate) use source_stream;

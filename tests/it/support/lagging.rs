//! A transport on which tmux seems slow.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

/// Holds back everything that is read, the end of the stream included. Writes pass at once.
pub struct Lagging<T> {
    inner: T,
    lag: Duration,
    /// Each read with its own timer, so that delays overlap instead of adding up.
    held: VecDeque<(Pin<Box<Sleep>>, io::Result<Bytes>)>,
    ended: bool,
}

impl<T> Lagging<T> {
    /// Lags by the suite's [`lag`](super::lag), which is normally nothing.
    pub fn new(inner: T) -> Self {
        Self::by(inner, super::lag())
    }

    pub fn by(inner: T, lag: Duration) -> Self {
        Self { inner, lag, held: VecDeque::new(), ended: false }
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Lagging<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.lag.is_zero() {
            return Pin::new(&mut this.inner).poll_read(context, buffer);
        }
        let mut space = [0; 4096];
        while !this.ended {
            let mut fresh = ReadBuf::new(&mut space);
            let Poll::Ready(read) = Pin::new(&mut this.inner).poll_read(context, &mut fresh) else {
                break;
            };
            this.ended = fresh.filled().is_empty();
            let read = read.map(|()| Bytes::copy_from_slice(fresh.filled()));
            this.held.push_back((Box::pin(sleep(this.lag)), read));
        }
        let Some((timer, read)) = this.held.front_mut() else {
            return if this.ended { Poll::Ready(Ok(())) } else { Poll::Pending };
        };
        ready!(timer.as_mut().poll(context));
        if let Ok(bytes) = read {
            buffer.put_slice(&bytes.split_to(bytes.len().min(buffer.remaining())));
            if !bytes.is_empty() {
                return Poll::Ready(Ok(()));
            }
        }
        Poll::Ready(this.held.pop_front().map_or(Ok(()), |(_, read)| read.map(drop)))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Lagging<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}

//! Time limits for a connection's many short waits.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use tokio::task::unconstrained;
use tokio::time::{Sleep, sleep};

use super::Error;

/// One timer that is put off again and again. That costs a fraction of starting and cancelling one for each wait.
#[derive(Default)]
pub struct Alarm(Option<Pin<Box<Sleep>>>);

impl Alarm {
    /// `timeout` counts from the first time that `work` has to wait.
    pub async fn within<T>(
        &mut self,
        timeout: Duration,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let (mut work, mut timeout) = (pin!(work), Some(timeout));
        poll_fn(|cx| {
            if let Poll::Ready(done) = work.as_mut().poll(cx) {
                return Poll::Ready(done);
            }
            if let Some(timeout) = timeout.take() {
                self.set(timeout);
            }
            // Work that a flood keeps busy uses up the task's turn, and must still be cut off.
            let ringing = self.0.as_mut().map(|timer| Pin::new(&mut unconstrained(timer)).poll(cx));
            if ringing == Some(Poll::Ready(())) { Poll::Ready(Err(Error::timeout())) } else { Poll::Pending }
        })
        .await
    }

    fn set(&mut self, timeout: Duration) {
        match (&mut self.0, tokio::time::Instant::now().checked_add(timeout)) {
            (Some(timer), Some(deadline)) => timer.as_mut().reset(deadline),
            _ => self.0 = Some(Box::pin(sleep(timeout))),
        }
    }
}

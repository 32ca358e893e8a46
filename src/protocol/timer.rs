//! A reusable timer for the timeouts of a connection's many short waits.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use tokio::task::unconstrained;
use tokio::time::{Sleep, sleep};

use super::Error;

/// One timer that is reset for each wait, which is much cheaper than starting and cancelling a new one.
#[derive(Default)]
pub struct ReusableTimer(Option<Pin<Box<Sleep>>>);

impl ReusableTimer {
    /// `timeout` counts from the first time that `work` has to wait.
    pub async fn timeout<T>(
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
            // A flood of input can use up the task's cooperative scheduling budget, and the timer must still fire.
            let expired = self.0.as_mut().map(|timer| Pin::new(&mut unconstrained(timer)).poll(cx));
            if expired == Some(Poll::Ready(())) { Poll::Ready(Err(Error::timeout())) } else { Poll::Pending }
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

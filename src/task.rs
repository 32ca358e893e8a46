//! Runs work in a task of its own, which completes even if the caller is cancelled.
//!
//! tokio's task code is compiled again for each type of future that is spawned. These functions erase the type, so that
//! their many callers share one copy.

use std::any::Any;

use anyhow::{Result, anyhow};
use futures_util::future::BoxFuture;

type Output = Box<dyn Any + Send>;

pub async fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    let erased: BoxFuture<'static, Output> = Box::pin(async { Box::new(work.await) as Output });
    downcast(tokio::spawn(erased).await?)
}

pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let erased: Box<dyn FnOnce() -> Output + Send> = Box::new(|| Box::new(work()));
    downcast(tokio::task::spawn_blocking(erased).await?)
}

fn downcast<T: 'static>(output: Output) -> Result<T> {
    output.downcast().map(|output| *output).map_err(|_| anyhow!("a task returned another type"))
}

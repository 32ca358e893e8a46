//! What a guest's connection can be.

use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::leash::Leashed;

/// A connection to a port that may speak TLS.
pub type Link = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// A connection to the guest port, or the inside of an intercepted tunnel.
pub(super) type GuestSocket = Either<Link, Either<Leashed, Box<TlsStream<Leashed>>>>;

pub(super) fn tcp_of(link: &Link) -> &TcpStream {
    match link {
        Either::Left(tcp) => tcp,
        Either::Right(tls) => tls.get_ref().0,
    }
}

//! The stream types of a guest's connection.

use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::leash::Leashed;

/// An accepted connection, with or without TLS.
pub type Link = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// A connection to the guest port, or the plain or TLS stream inside an intercepted tunnel.
pub(super) type GuestSocket = Either<Link, Either<Leashed<Link>, Box<TlsStream<Leashed<Link>>>>>;

pub(super) fn tcp_of(link: &Link) -> &TcpStream {
    match link {
        Either::Left(tcp) => tcp,
        Either::Right(tls) => tls.get_ref().0,
    }
}

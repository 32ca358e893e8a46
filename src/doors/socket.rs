//! The stream types of a guest's connection.

use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::revocable_stream::RevocableStream;

/// An accepted connection, with or without TLS.
pub type AcceptedSocket = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// A connection to the guest port, or the plain or TLS stream inside an intercepted tunnel.
pub(super) type GuestSocket =
    Either<AcceptedSocket, Either<RevocableStream<AcceptedSocket>, Box<TlsStream<RevocableStream<AcceptedSocket>>>>>;

pub(super) fn tcp_stream(link: &AcceptedSocket) -> &TcpStream {
    match link {
        Either::Left(tcp) => tcp,
        Either::Right(tls) => tls.get_ref().0,
    }
}

//! A loopback port in front of the stand-in, for what a hook cannot do: refuse connections, be slow, or tell another time.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use aws_sdk_s3::primitives::{DateTime, DateTimeFormat};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep_until};

use crate::sync::{Locked, block_on, spawn};

/// A timer wakes a little late, so an idle link may make up for this much.
const SLACK: Duration = Duration::from_millis(4);

#[derive(Clone, Copy, Default)]
pub struct Link {
    /// What all connections together may carry in each direction.
    pub bytes_per_second: Option<u32>,
    /// Added to the `Date` of each reply.
    pub clock_ahead: Duration,
}

/// One direction of a link: when it is free again, and how many bytes it has carried.
type Wire = Arc<Mutex<(Instant, usize)>>;

/// Refuses connections until it is opened.
pub struct Relay {
    pub endpoint: String,
    socket: Option<TcpSocket>,
    target: SocketAddr,
    up: Wire,
    task: Option<JoinHandle<()>>,
}

impl Relay {
    pub fn to(endpoint: &str) -> Self {
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.bind(([127, 0, 0, 1], 0).into()).expect("a loopback port is free");
        let (scheme, target) = endpoint.split_once("://").expect("the endpoint is a URL");
        Self {
            endpoint: format!("{scheme}://{}", socket.local_addr().expect("the socket is bound")),
            socket: Some(socket),
            target: target.parse().expect("the endpoint is an address"),
            up: new_wire(),
            task: None,
        }
    }

    pub fn open(mut self, link: Link) -> Self {
        let (socket, target, wires) = (self.socket.take(), self.target, [self.up.clone(), new_wire()]);
        let listener = block_on(async { socket.expect("it is opened once").listen(1_024) }).expect("it can listen");
        self.task = Some(spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(connect(client, target, link, wires.clone()));
            }
        }));
        self
    }

    pub fn bytes_sent(&self) -> usize {
        self.up.locked().1
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}

fn new_wire() -> Wire {
    Arc::new(Mutex::new((Instant::now(), 0)))
}

async fn connect(mut client: TcpStream, to: SocketAddr, link: Link, [up, down]: [Wire; 2]) -> io::Result<()> {
    let mut server = TcpStream::connect(to).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((requests, to_client), (replies, to_server)) = (client.split(), server.split());
    tokio::select! {
        ended = carry(requests, to_server, Link { clock_ahead: Duration::ZERO, ..link }, up) => ended,
        ended = carry(replies, to_client, link, down) => ended,
    }
}

async fn carry(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    link: Link,
    wire: Wire,
) -> io::Result<()> {
    let mut buffer = vec![0; link.bytes_per_second.map_or(0, |rate| rate as usize / 500).clamp(16 << 10, 128 << 10)];
    while let count @ 1.. = from.read(&mut buffer).await? {
        let takes = link.bytes_per_second.map(|rate| Duration::from_secs(count as u64) / rate).unwrap_or_default();
        let arrives = {
            let mut wire = wire.locked();
            *wire = (wire.0.max(Instant::now() - SLACK) + takes, wire.1 + count);
            wire.0
        };
        if arrives > Instant::now() {
            sleep_until(arrives).await;
        }
        if !link.clock_ahead.is_zero() {
            set_date(&mut buffer[..count], SystemTime::now() + link.clock_ahead);
        }
        to.write_all(&buffer[..count]).await?;
    }
    Ok(())
}

/// An HTTP date has a fixed length, so it is replaced where it stands.
fn set_date(reply: &mut [u8], time: SystemTime) {
    const NAME: &[u8] = b"\r\ndate: ";
    let date = DateTime::from_secs(DateTime::from(time).secs()).fmt(DateTimeFormat::HttpDate).expect("a date");
    if let Some(at) = reply.windows(NAME.len() + date.len()).position(|field| field.starts_with(NAME)) {
        reply[at + NAME.len()..][..date.len()].copy_from_slice(date.as_bytes());
    }
}

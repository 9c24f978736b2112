//! A loopback port in front of the stand-in, for what a hook cannot do: refuse connections, be slow, or tell another time.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_sdk_s3::primitives::{DateTime, DateTimeFormat};
use testbed::Testbed;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

#[derive(Clone, Copy, Default)]
pub struct Link {
    /// What all connections together may send to the stand-in.
    pub bytes_per_second: Option<u32>,
    /// Added to the `Date` of each reply.
    pub clock_ahead: Duration,
}

/// Refuses connections until it is opened.
pub struct Relay {
    pub endpoint: String,
    socket: Option<TcpSocket>,
    target: SocketAddr,
    /// When the link is free again, and how many bytes it has carried.
    wire: Arc<Mutex<(Instant, usize)>>,
    runtime: Runtime,
}

impl Relay {
    pub fn to(aws: &Testbed) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self {
            endpoint: format!("http://{}", socket.local_addr().unwrap()),
            socket: Some(socket),
            target: aws.endpoint().trim_start_matches("http://").parse().unwrap(),
            wire: Arc::new(Mutex::new((Instant::now(), 0))),
            runtime: Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap(),
        }
    }

    pub fn open(mut self, link: Link) -> Self {
        let (socket, target, wire) = (self.socket.take().unwrap(), self.target, self.wire.clone());
        let listener = self.runtime.block_on(async { socket.listen(1_024) }).unwrap();
        self.runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, target, link, wire.clone()));
            }
        });
        self
    }

    pub fn bytes_sent(&self) -> usize {
        self.wire.blocking_lock().1
    }
}

async fn carry(
    mut client: TcpStream,
    to: SocketAddr,
    link: Link,
    wire: Arc<Mutex<(Instant, usize)>>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(to).await?;
    let ((mut requests, mut to_client), (mut replies, mut to_server)) = (client.split(), server.split());
    let up = async {
        let mut buffer = vec![0; 16_384];
        while let count @ 1.. = requests.read(&mut buffer).await? {
            let takes = link.bytes_per_second.map(|rate| Duration::from_secs(count as u64) / rate).unwrap_or_default();
            let arrives = {
                let mut wire = wire.lock().await;
                *wire = (wire.0.max(Instant::now()) + takes, wire.1 + count);
                wire.0
            };
            sleep_until(arrives).await;
            to_server.write_all(&buffer[..count]).await?;
        }
        Ok(())
    };
    let down = async {
        let mut buffer = vec![0; 16_384];
        while let count @ 1.. = replies.read(&mut buffer).await? {
            set_date(&mut buffer[..count], SystemTime::now() + link.clock_ahead);
            to_client.write_all(&buffer[..count]).await?;
        }
        Ok(())
    };
    tokio::select! { ended = up => ended, ended = down => ended }
}

/// An HTTP date has a fixed length, so it is replaced where it stands.
fn set_date(reply: &mut [u8], time: SystemTime) {
    const NAME: &[u8] = b"\r\ndate: ";
    let date = DateTime::from_secs(DateTime::from(time).secs()).fmt(DateTimeFormat::HttpDate).unwrap();
    if let Some(at) = reply.windows(NAME.len() + date.len()).position(|field| field.starts_with(NAME)) {
        reply[at + NAME.len()..][..date.len()].copy_from_slice(date.as_bytes());
    }
}

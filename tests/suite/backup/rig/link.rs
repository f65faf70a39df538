//! A loopback link to one of the test servers, which goes wrong at a set point.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use crate::support::eventually;

const FULL: &str = "HTTP/1.1 507 Insufficient Storage\r\nConnection: close\r\n\r\n\
                    <Error><Code>StorageFull</Code><Message>no space is left</Message></Error>";

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// Every connection breaks, from then on.
    Cut,
    /// Nothing moves until [`Link::resume`].
    Stall,
    /// The one connection that passes the mark hangs for good.
    Hang,
    /// One bit changes on its way.
    Flip,
    /// Every request is answered as a full S3 store would, from then on.
    Full,
}

pub struct Link {
    pub port: u16,
    state: Arc<State>,
}

struct State {
    fault: Fault,
    after: usize,
    /// In both directions together.
    carried: AtomicUsize,
    resumed: AtomicBool,
    /// All that went through, in both directions.
    heard: Mutex<Vec<u8>>,
}

impl Link {
    /// `fault` sets in once `after` bytes have gone through.
    pub fn to(server_port: u16, fault: Fault, after: usize) -> Link {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            fault,
            after,
            carried: AtomicUsize::new(0),
            resumed: AtomicBool::new(false),
            heard: Mutex::default(),
        });
        let link = Link { port: listener.local_addr().unwrap().port(), state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to, state) = (from.try_clone().unwrap(), to.try_clone().unwrap(), state.clone());
                    to.set_nodelay(true).unwrap();
                    thread::spawn(move || {
                        let _ = state.carry(&from, &to);
                        let _ = to.shutdown(Shutdown::Both);
                    });
                }
            }
        });
        link
    }

    #[track_caller]
    pub fn wait_for_fault(&self) {
        eventually("the link's fault sets in", || self.state.carried.load(SeqCst) > self.state.after);
    }

    /// A link with no fault.
    pub fn listening_to(server_port: u16) -> Link {
        Link::to(server_port, Fault::Cut, usize::MAX)
    }

    pub fn heard(&self) -> String {
        String::from_utf8_lossy(&self.state.heard.lock()).into_owned()
    }

    pub fn resume(&self) {
        self.state.resumed.store(true, SeqCst);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.resume();
    }
}

impl State {
    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
        let mut buffer = vec![0; 16 << 10];
        while let count @ 1.. = from.read(&mut buffer)? {
            let before = self.carried.fetch_add(count, SeqCst);
            self.heard.lock().extend(&buffer[..count]);
            match self.fault {
                _ if before + count <= self.after => {}
                Fault::Cut => break,
                Fault::Full => {
                    from.set_read_timeout(Some(Duration::from_millis(300)))?;
                    let _ = io::copy(&mut from, &mut io::sink());
                    return from.write_all(FULL.as_bytes());
                }
                Fault::Hang if before > self.after => {}
                Fault::Stall | Fault::Hang => {
                    while !self.resumed.load(SeqCst) {
                        thread::sleep(Duration::from_millis(20));
                    }
                }
                Fault::Flip if before <= self.after => buffer[self.after - before] ^= 1,
                Fault::Flip => {}
            }
            to.write_all(&buffer[..count])?;
        }
        Ok(())
    }
}

//! The wire codec by itself, for proxies, dissectors and fuzzers.
//!
//! Every message is a four-byte length and then a frame. The first frame each way is the
//! [`ConnectRequest`] and its [`ConnectResponse`]. After that the client sends [`Packet`]s, and the
//! server sends a [`ReplyHeader`] followed by a [`Notification`] or the body of a reply.
//!
//! Encoders write the length too; decoders take a frame without it, as a [`Deframer`] yields them.
//! Nothing here validates paths, and no input causes a panic.
//!
//! ```
//! use zk_proto::wire::{Deframer, Frame, Packet};
//! use zk_proto::Request;
//!
//! let packet = Packet::Request(Request::GetData { path: "/a", watch: false });
//! let mut bytes = Vec::new();
//! packet.encode(7, &mut bytes);
//!
//! let mut deframer = Deframer::new(1 << 20);
//! deframer.push(&bytes);
//! let Some(Frame::Whole(frame)) = deframer.next_frame()? else { unreachable!() };
//! assert_eq!(Packet::decode(&frame)?, (7, packet));
//! # Ok::<(), zk_proto::Error>(())
//! ```

mod decode_request;
mod decode_response;
mod deframer;
mod encode_request;
mod handshake;
mod header;
pub(crate) mod jute;
mod packet;

pub(crate) use decode_response::{check_multi, node, split_data_reads};
pub use deframer::{Deframer, Frame};
pub use handshake::{ConnectRequest, ConnectResponse};
pub(crate) use header::{MultiHeader, REQUEST_HEADER, code};
pub use header::{Notification, ReplyHeader, xid};
pub use packet::{Packet, SetWatches};

pub use crate::opcode::OpCode;

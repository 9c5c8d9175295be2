//! However a stream is split, the deframer finds the frames that a plain reading does.
//!
//! The input is a limit, and then pieces: a control byte, a length, and that many bytes or, so that
//! a short input reaches the code for large frames, a long run of filler.

#![no_main]

use std::sync::LazyLock;

use zk_proto::{
    Bytes,
    wire::{Deframer, Frame},
};

const IS_FILLER: u8 = 1;
const LEAVE_FRAMES: u8 = 2;
const LONGEST_STREAM: usize = 256 << 10;

static FILLER: LazyLock<Vec<u8>> = LazyLock::new(|| (1..=251).cycle().take(64 << 10).collect());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [limit, pieces @ ..] = input else { return };
    let limit = 16 << (limit % 16);
    let mut deframer = Deframer::new(limit);
    let (mut pieces, mut stream, mut frames, mut expected) = (pieces, vec![], vec![], vec![]);
    let mut drain = |deframer: &mut Deframer| {
        while let Some(frame) = deframer.next_frame()? {
            // Dropping a frame lets its buffer be used again; keeping one must prevent that.
            frames.push(match frame {
                Frame::Whole(bytes) if bytes.len() % 2 == 0 => Frame::Whole(bytes.to_vec().into()),
                frame => frame,
            });
        }
        Ok::<_, zk_proto::Error>(())
    };

    while let [control, len, rest @ ..] = pieces
        && stream.len() < LONGEST_STREAM
    {
        let len = usize::from(*len);
        let piece;
        (piece, pieces) = match control & IS_FILLER {
            0 => rest.split_at(len.min(rest.len())),
            _ => (&FILLER[..len << 8 | usize::from(control >> 2)], rest),
        };
        stream.extend_from_slice(piece);
        deframer.push(piece);
        if control & LEAVE_FRAMES == 0 && drain(&mut deframer).is_err() {
            break;
        }
    }
    let intact = drain(&mut deframer).is_ok();
    assert_eq!(intact, read_plainly(stream.into(), limit, &mut expected));
    assert_eq!(frames, expected);
});

/// Tells whether all lengths were valid.
fn read_plainly(mut stream: Bytes, limit: usize, frames: &mut Vec<Frame>) -> bool {
    while let Some((prefix, body)) = stream.split_first_chunk() {
        let Ok(len) = usize::try_from(i32::from_be_bytes(*prefix)) else { return false };
        match body.first_chunk() {
            Some(&head) if len > limit => frames.push(Frame::Oversized { head, len }),
            _ if len <= body.len() => frames.push(Frame::Whole(stream.slice(4..4 + len))),
            _ => {}
        }
        stream = stream.slice(stream.len().min(4 + len)..);
    }
    true
}

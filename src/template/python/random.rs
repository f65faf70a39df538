//! Python's `random.Random`. A seed must give the numbers that it gives in Python, so this is its Mersenne Twister.

use sha2::{Digest, Sha512};

use crate::value::Value;

const WORDS: usize = 624;

pub enum Random {
    System,
    Seeded { state: Box<[u32; WORDS]>, next: usize },
}

impl Random {
    /// As `random.Random(seed)`. A null seed gives the system's randomness.
    pub fn seeded(seed: &Value) -> Random {
        let big_endian = match (seed, super::arithmetic::integer(seed)) {
            (Value::Null, _) => return Random::System,
            (_, Some(number)) => number.unsigned_abs().to_be_bytes().to_vec(),
            (other, None) => [other.to_string().as_bytes(), &Sha512::digest(other.to_string())].concat(),
        };
        let start = big_endian.iter().position(|byte| *byte != 0).unwrap_or(big_endian.len() - 1);
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u32::from(*byte));
        let key: Vec<u32> = big_endian[start..].rchunks(4).map(word).collect();
        Random::Seeded { state: initial_state(&key), next: WORDS }
    }

    fn word(&mut self) -> u32 {
        let Random::Seeded { state, next } = self else { return rand::random() };
        if *next == WORDS {
            for index in 0..WORDS {
                let mixed = (state[index] & 0x8000_0000) | (state[(index + 1) % WORDS] & 0x7fff_ffff);
                state[index] = state[(index + 397) % WORDS] ^ (mixed >> 1) ^ ((mixed & 1) * 0x9908_b0df);
            }
            *next = 0;
        }
        let mut word = state[*next];
        *next += 1;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }

    /// A number from zero up to `bound`, which must not be zero.
    pub fn below(&mut self, bound: usize) -> usize {
        self.wide_below(bound as u128) as usize
    }

    pub fn wide_below(&mut self, bound: u128) -> u128 {
        let bits = bound.max(1).ilog2() + 1;
        loop {
            let words =
                (0..bits).step_by(32).map(|low| u128::from(self.word() >> 32u32.saturating_sub(bits - low)) << low);
            let drawn: u128 = words.sum();
            if drawn < bound.max(1) {
                return drawn;
            }
        }
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// The generator's published `init_by_array`.
fn initial_state(key: &[u32]) -> Box<[u32; WORDS]> {
    let mut state = Box::new([19_650_218u32; WORDS]);
    let spread = |word: u32, factor: u32| (word ^ (word >> 30)).wrapping_mul(factor);
    for index in 1..WORDS {
        state[index] = spread(state[index - 1], 1_812_433_253).wrapping_add(index as u32);
    }
    let mut positions = (1..WORDS).cycle();
    let mut stir = |index: usize, factor: u32, addend: u32| {
        state[index] = (state[index] ^ spread(state[index - 1], factor)).wrapping_add(addend);
        if index == WORDS - 1 {
            state[0] = state[index];
        }
    };
    for ((offset, word), index) in key.iter().enumerate().cycle().take(WORDS.max(key.len())).zip(&mut positions) {
        stir(index, 1_664_525, word.wrapping_add(offset as u32));
    }
    for index in positions.take(WORDS - 1) {
        stir(index, 1_566_083_941, (index as u32).wrapping_neg());
    }
    state[0] = 0x8000_0000;
    state
}

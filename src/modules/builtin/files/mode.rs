//! Permissions as `chmod` spells them: `0640`, or `u=rw,g+X,o-a`.

use std::sync::LazyLock;

use crate::value::Value;

pub const ALL_BITS: u32 = 0o7777;

/// Asking the system means setting it, which other threads would see; so it is read from `/proc`.
pub static UMASK: LazyLock<u32> = LazyLock::new(|| {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    mask.and_then(|digits| u32::from_str_radix(digits.trim(), 8).ok()).unwrap_or(0o022)
});

#[derive(Clone, Debug)]
pub enum Mode {
    Exact(u32),
    Symbolic(String),
}

impl Mode {
    /// A number is taken as it is, and digits in a string are octal.
    pub fn parse(value: &Value) -> Option<Mode> {
        let exact = |bits: u32| (bits <= ALL_BITS).then_some(Mode::Exact(bits));
        let Some(text) = value.as_str().map(str::trim) else { return exact(value.as_i64()?.try_into().ok()?) };
        match u32::from_str_radix(text.strip_prefix("0o").unwrap_or(text), 8) {
            Ok(bits) => exact(bits),
            Err(_) => symbolic(text, 0, false, 0).map(|_| Mode::Symbolic(text.to_owned())),
        }
    }

    pub fn applied_to(&self, current: u32, is_folder: bool) -> u32 {
        match self {
            Mode::Exact(bits) => *bits,
            Mode::Symbolic(text) => symbolic(text, current & ALL_BITS, is_folder, *UMASK).unwrap_or(current),
        }
    }
}

fn symbolic(text: &str, mut mode: u32, is_folder: bool, umask: u32) -> Option<u32> {
    const OPERATORS: [char; 3] = ['+', '-', '='];
    for clause in text.split(',') {
        let (users, actions) = clause.split_at(clause.find(OPERATORS)?);
        let (scope, allowed) = match users {
            "" => (ALL_BITS, !umask),
            users => (users.chars().try_fold(0, |scope, user| Some(scope | bits_of_user(user)?))?, ALL_BITS),
        };
        for (operator, letters) in actions.matches(OPERATORS).zip(actions.split(OPERATORS).skip(1)) {
            let named = letters.chars().try_fold(0, |bits, c| Some(bits | bits_of_right(c, mode, is_folder)?))?;
            let bits = named & scope & allowed;
            mode = match operator {
                "+" => mode | bits,
                "-" => mode & !bits,
                _ => mode & !scope | bits,
            };
        }
    }
    Some(mode)
}

fn bits_of_user(user: char) -> Option<u32> {
    Some(match user {
        'u' => 0o4700,
        'g' => 0o2070,
        'o' => 0o1007,
        'a' => ALL_BITS,
        _ => return None,
    })
}

fn bits_of_right(letter: char, mode: u32, is_folder: bool) -> Option<u32> {
    let like = |shift: u32| (mode >> shift & 0o7) * 0o111;
    Some(match letter {
        'r' => 0o444,
        'w' => 0o222,
        'x' => 0o111,
        'X' => 0o111 * u32::from(is_folder || mode & 0o111 != 0),
        's' => 0o6000,
        't' => 0o1000,
        'u' => like(6),
        'g' => like(3),
        'o' => like(0),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbolic_modes_change_what_they_name() {
        for (text, before, is_folder, after) in [
            ("u=rw,g=r,o=", 0o777, false, 0o640),
            ("a+X", 0o600, false, 0o600),
            ("a+X", 0o600, true, 0o711),
            ("+w", 0o444, false, 0o644),
            ("g=u,o-r", 0o604, false, 0o660),
            ("u+s-w,o+t", 0o755, true, 0o5555),
        ] {
            assert_eq!(symbolic(text, before, is_folder, 0o022), Some(after), "{text}");
        }
    }

    #[test]
    fn nonsense_is_no_mode() {
        for value in [Value::from("u=q"), "rw".into(), "".into(), "0999".into(), 0o10000.into(), (-1).into()] {
            assert!(Mode::parse(&value).is_none(), "{value}");
        }
    }
}

//! What a program that has glibc linked into it must do first.
#![expect(unsafe_code, reason = "only a C function configures the name service")]

use std::ffi::{CStr, c_char, c_int};

const SOURCES: [(&CStr, &CStr); 3] = [(c"passwd", c"files"), (c"group", c"files"), (c"hosts", c"files dns")];

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
}

/// To be called before there is a second thread.
pub fn prepare() {
    use_built_in_sources();
    // The standard library refers to this weakly, which leaves it out of a static link. Without it, a command that has
    // a working directory is started by `fork`, whose cost grows with the size of our cache.
    std::hint::black_box(nix::libc::posix_spawn_file_actions_addchdir_np as *const ());
}

/// Even when linked statically, glibc opens the libraries that `/etc/nsswitch.conf` names, and some crash it: asking
/// `systemd` for a user that does not exist is a segmentation fault. A backup copies the program into a database's own
/// image, so that file is not ours to choose. `files` and `dns` are part of glibc itself and need no library.
fn use_built_in_sources() {
    for (database, sources) in SOURCES {
        // SAFETY: both are C strings that live for ever.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}

#[cfg(test)]
mod tests {
    use nix::unistd::{Group, User};

    #[test]
    fn an_unknown_name_loads_no_module() {
        super::use_built_in_sources();
        assert!(User::from_name("root").unwrap().is_some());
        assert_eq!(User::from_name("no-such-user"), Ok(None));
        assert_eq!(Group::from_name("no-such-group"), Ok(None));
        let loaded = std::fs::read_to_string("/proc/self/maps").unwrap();
        // Before glibc 2.34, `files` was a library too.
        assert_eq!(loaded.lines().find(|line| line.contains("libnss_") && !line.contains("libnss_files")), None);
    }
}

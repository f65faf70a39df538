//! The table under every order of replies and events.

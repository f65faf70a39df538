//! Password hashes, seeded passwords and the vault filters.

use serde_json::json;

use crate::support::Project;

#[test]
fn hashes_are_those_of_passlib() {
    let hashes = "[
        'pw' | password_hash('sha256', 'salt', rounds=5000),
        'pw' | password_hash('sha512_crypt', 12345, rounds=1000),
        'a long password é of more than 16' | password_hash('md5', 'salt'),
    ]";
    let expected = json!([
        "$5$salt$Oo0nc86Ktkc05wTAggFOZIQJhfxhAZY1mlIogZJN.i.",
        "$6$rounds=1000$12345$Nzt2qWmoLaMcAHCsrxY2P4/XdhXn1VK2c8ThTmWsGtLP2vp1P5VaOk5..jYdKGIjNm.w2i6Pecy3t1uiB1LFS1",
        "$1$salt$YpTr0xF.xHHw2mCNNDTWo.",
    ]);
    assert_eq!(Project::new().eval("", hashes), expected);
}

#[test]
fn a_random_salt_is_new_each_time() {
    let hashes = Project::new().eval("", "['pw', 'pw'] | map('password_hash', 'bcrypt', rounds=4, ident='2y')");
    let [first, second] = [0, 1].map(|index| hashes[index].as_str().unwrap());
    assert!(first != second && first.starts_with("$2y$04$") && bcrypt::verify("pw", first).unwrap());
}

#[test]
fn a_stored_password_keeps_its_salt() {
    let project = Project::new();
    let lookup = "lookup('password', 'stored encrypt=md5_crypt')";
    assert_eq!(project.eval("", lookup), project.eval("", lookup));
    assert!(project.read("stored").contains(" salt="));
}

#[test]
fn a_vault_opens_only_with_its_secret() {
    let project = Project::new();
    assert_eq!(project.eval("", "'text' | vault('key') | unvault('key')"), "text");
    project.tasks("- debug: {msg: \"{{ 'text' | vault('key') | unvault('other') }}\"}").failure("none of the vault");
}

//! Vault-encrypted files and values. `ansible-vault` wrote these, with the password `open sesame`.

use serde_json::json;

use crate::support::Project;

/// `token: s3cret`, and a line break.
const FILE: &str = "$ANSIBLE_VAULT;1.1;AES256
39323738336136353765646234383363393166393662313430323661383362306439613636333838
3037663563323831323538633130373236653739633332360a626337656232653032363235313737
37613865373066366461653361303365626563353261643165323033316361306239303036666330
6664306236353834300a393761663630626364343537626361623061396139633937353532623332
3466
";

/// `hunter2`.
const VALUES: &str = "plain: visible
sealed: !vault |
  $ANSIBLE_VAULT;1.2;AES256;prod
  32336637633037376363356231653631363164333838626231643838343939636233643266633463
  3037643661373837323239313030646430646263656538310a646235633438633666383334363962
  36396266633361653539666636396334336435333464643837366262323539343233363139346534
  3132373332663538390a633930613061633263613534666239316239653263366235313139656563
  3164
";

fn with_password(password: &str) -> Project {
    let project = Project::new().env("ANSIBLE_VAULT_PASSWORD_FILE", "password");
    project.write("password", password).write("file.yml", &FILE.replace('\n', "\r\n")).write("values.yml", VALUES);
    project
}

#[test]
fn files_and_values_are_decrypted_wherever_they_are_read() {
    let project = with_password("open sesame\n");
    let tasks = "
        - include_vars: file.yml
        - include_vars: values.yml
        - copy: {src: file.yml, dest: copied}
        - template: {src: file.yml, dest: rendered}
        - copy: {src: file.yml, dest: still-sealed, decrypt: false}
    ";
    assert_eq!(
        project.eval(tasks, "[token, sealed, lookup('file', 'file.yml')]"),
        json!(["s3cret", "hunter2", "token: s3cret"])
    );
    assert_eq!([project.read("copied"), project.read("rendered")], ["token: s3cret\n"; 2]);
    assert_eq!(project.read("still-sealed"), project.read("file.yml"));
}

#[test]
fn with_a_wrong_password_a_value_fails_only_when_it_is_used() {
    let project = with_password("wrong");
    assert_eq!(project.eval("- include_vars: values.yml", "plain"), "visible");
    project.tasks("- include_vars: values.yml\n- debug: {msg: '{{ sealed }}'}").failure("none of the vault passwords");
    project.tasks("- include_vars: file.yml").failure("none of the vault passwords");
}

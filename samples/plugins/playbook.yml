# One Rhai plugin of each kind. With a cluster that has a Secret to copy:
#   understudy play samples/plugins/playbook.yml -e secret=NAME -e secret_namespace=NAMESPACE
- hosts: localhost
  gather_facts: false
  vars:
    registry: registry.example.com
  tasks:
    - name: Use the filter, the test and the lookup
      ansible.builtin.assert:
        that:
          - "'1.5' | millicores == 1500"
          - "'250m' | millicores(replicas=3) == 750"
          - "'nginx:1.27' is not pinned"
          - "lookup('image', 'web', tag='1.2') == 'registry.example.com/web:1.2'"

    - name: Use the module
      copy_secret:
        namespace: "{{ secret_namespace }}"
        name: "{{ secret }}"
        to: "{{ secret }}-copy"
      when: secret is defined

- hosts: localhost
  gather_facts: false
  tasks:
    - set_fact:
        names: "{{ names | default([]) + ['name-' ~ item] }}"
      loop: "{{ range(count | int) | list }}"
    - assert:
        that: names | length == count | int

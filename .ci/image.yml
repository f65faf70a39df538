# What an image must have. The release workflow plays this in each, as an arbitrary user and on a read-only root.
- hosts: localhost
  tasks:
    - name: The group may write in the home
      stat: {path: ~/.ansible/tmp}
      register: scratch
      failed_when: "[scratch.stat.uid, scratch.stat.gid, scratch.stat.wgrp] != [1001, 0, true]"

    - name: There is a shell, and the program is on its PATH
      shell: understudy version | grep understudy

    - name: There is a time zone database
      assert:
        that: >-
          ('0 3 * * *' | understudy.backup.cron('Asia/Tokyo', '2026-01-01T00:00:00Z', '2026-01-01T00:00:00Z')).next
          == '2026-01-01T18:00:00Z'

    - name: The backup operator loads
      command: understudy check /usr/share/understudy/backup

    - name: A backup's Job can copy the program and the certificate authorities for a database's image
      shell: understudy backup job install && /tmp/understudy version && grep -q CERTIFICATE /tmp/authorities.pem
      environment:
        UNDERSTUDY_PLAN: >-
          {{ {'resource': {'namespace': 'a', 'name': 'b', 'uid': 'c'}, 'location': '/tmp', 'workFolder': '/tmp',
              'parts': {}} | to_json }}

    - name: The drop-in image has what projects and their Dockerfiles call
      when: target == 'drop-in'
      command: "{{ item }}"
      environment: {ANSIBLE_HOME: /tmp/ansible}
      loop:
        - /tini -s -- /usr/local/bin/ansible-operator version
        - /usr/local/bin/python3 -c 'import ansible, cryptography, jinja2, kubernetes, requests, yaml'
        - ansible-galaxy --version
        - pip3 --version

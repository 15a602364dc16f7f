# The config is checked and in place before the agent first starts, so its rules always hold.
- name: Check the role's variables
  ansible.builtin.assert:
    that:
      - stackweave_package is search('[.](deb|tar[.]gz)$')
      - stackweave_config | length > 0
    fail_msg: Set stackweave_package to the .deb or the .tar.gz, and stackweave_config to a file
    quiet: true

- name: Make the folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop:
    - /etc/stackweave
    - /var/cache/stackweave

- name: Write the token
  ansible.builtin.copy:
    content: "{{ stackweave_token }}"
    dest: /etc/stackweave/token
    mode: "0600"
  when: stackweave_token | string | length > 0
  no_log: true

- name: Copy the package
  ansible.builtin.copy:
    src: "{{ stackweave_package }}"
    dest: "{{ stackweave_copy }}"
    mode: "0644"

- name: Install the Debian package
  ansible.builtin.apt:
    deb: "{{ stackweave_copy }}"
    policy_rc_d: 101
  register: stackweave_deb
  when: stackweave_is_deb

- name: Unpack the tarball
  ansible.builtin.unarchive:
    src: "{{ stackweave_copy }}"
    dest: /var/cache/stackweave
    remote_src: true
  when: not stackweave_is_deb

# The agent follows the file by itself.
- name: Write the config
  ansible.builtin.copy:
    src: "{{ stackweave_config }}"
    dest: /etc/stackweave/stackweave.ini
    mode: "0600"
    validate: "{{ '/usr' if stackweave_is_deb else stackweave_unpacked }}/bin/stackweave config check %s"

- name: Compare the tarball with what is installed
  ansible.builtin.command: diff -rq {{ stackweave_unpacked }}/lib/stackweave /usr/local/lib/stackweave
  register: stackweave_difference
  changed_when: false
  failed_when: false
  check_mode: false
  when: not stackweave_is_deb

- name: Install the tarball
  ansible.builtin.command: "{{ stackweave_unpacked }}/install"
  when: not stackweave_is_deb and stackweave_difference.rc != 0

- name: Run the agent
  ansible.builtin.systemd:
    name: stackweave
    enabled: true
    state: "{{ 'restarted' if stackweave_deb is changed else 'started' }}"

- name: Profile each host
  hosts: all
  become: true
  roles:
    - stackweave

stackweave_is_deb: "{{ stackweave_package is search('[.]deb$') }}"
stackweave_copy: /var/cache/stackweave/{{ stackweave_package | basename }}
stackweave_unpacked: "{{ stackweave_copy | replace('-linux-x86_64.tar.gz', '') }}"

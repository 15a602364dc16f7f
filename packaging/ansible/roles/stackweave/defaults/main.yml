# Files on the control machine. The package is the .deb or the .tar.gz.
stackweave_package: ""
stackweave_config: ""

# Becomes /etc/stackweave/token, if it is set. Keep it in a vault.
stackweave_token: ""

# yaml-language-server: $schema=../../config/schemas/config.json
#
# The configuration under Compose. It grants nothing: add to it, or use the admin API.
listen:
  guest: 0.0.0.0:3001
  # The gateway's address on the `outside` network, to which guests have no route.
  admin: 172.30.31.2:3100
  metrics: 172.30.31.2:9464
public_url: http://keyhatch:3001
state_dir: /var/lib/keyhatch

# yaml-language-server: $schema=../config/schemas/config.json
#
# The container image's configuration. It grants nothing: add credentials and workspaces to a copy, and mount the
# copy's folder at /etc/keyhatch.
listen:
  guest: 0.0.0.0:3001
  metrics: 0.0.0.0:9464 # has no authentication: keep it out of the sandboxes' reach
public_url: http://keyhatch:3001 # the container's name on the sandboxes' network
state_dir: /var/lib/keyhatch

# yaml-language-server: $schema=../../config/schemas/config.json
#
# For /etc/keyhatch. It grants nothing, and its ports are on loopback. Variables that it names go in /etc/keyhatch/env.
state_dir: /var/lib/keyhatch

# yaml-language-server: $schema=../../config/schemas/config.json
#
# It grants nothing: add credentials and workspaces here, or through the admin API.
listen: # network-policies.yaml says who reaches each
  guest: 0.0.0.0:3001
  admin: 0.0.0.0:3100
  metrics: 0.0.0.0:9464
public_url: http://keyhatch.keyhatch.svc:3001
database: { env: DATABASE_URL }
state_dir: /var/lib/keyhatch/state # records wait here until the database has them
threads: 2

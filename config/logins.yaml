# Programs that print the key with which the user has logged in to them. `keyhatch run --with` asks one if it finds no other key.
# An entry applies only to a connector that has no hosts but these. A connector cannot name a program itself, since it is only data.
- connector: github
  hosts: [api.github.com, github.com, uploads.github.com, codeload.github.com, raw.githubusercontent.com]
  field: token
  command: [gh, auth, token, --hostname, github.com]
  log_in: gh auth login

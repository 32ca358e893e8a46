# The lists that `allow` names as `@NAME`. Each host has the routes that its clients need to download.
# Every route here counts as a read, so none may publish or change anything.

npm:
  note: downloads and audits only
  hosts:
    registry.npmjs.org: &npm
      - GET /**
      # `npm install` asks for advisories. Older clients use the other two.
      - POST /-/npm/v1/security/advisories/bulk
      - POST /-/npm/v1/security/audits
      - POST /-/npm/v1/security/audits/quick
    registry.yarnpkg.com: *npm

pypi:
  note: downloads only
  hosts:
    pypi.org: [GET /**]
    files.pythonhosted.org: [GET /**]

crates:
  note: downloads and searches only
  hosts:
    index.crates.io: [GET /**]
    static.crates.io: [GET /**]
    crates.io: [GET /api/v1/crates/**]

go:
  note: downloads only, and on storage.googleapis.com only from the module proxy's bucket
  hosts:
    proxy.golang.org: [GET /**]
    sum.golang.org: [GET /**]
    # Large modules and toolchains redirect here. Anyone can own another bucket on this host, and read its logs.
    storage.googleapis.com: [GET /proxy-golang-org-prod/**]

apt:
  note: downloads only
  hosts:
    deb.debian.org: [GET /**]
    security.debian.org: [GET /**]
    archive.ubuntu.com: [GET /**]
    "*.archive.ubuntu.com": [GET /**]
    security.ubuntu.com: [GET /**]
    ports.ubuntu.com: [GET /**]

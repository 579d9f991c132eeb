name: handoff-scopes
default: allow
roles:
  lead:
    hosts: ["*"]
    read: [data/**]
    write: [out/**]
    commands: [git, ls -l]
    env: [LANG=C]
    delegates: [analyst]
  analyst:
    hosts: ["*.example.com", "localhost", "db.example.net:5432"]
    read: ["**/*.csv"]
    write: [out/tables/**, data/**]
    commands: [git log, ls, cat]
    env: [LANG]

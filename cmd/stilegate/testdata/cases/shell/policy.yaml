name: shell
default: allow
roles:
  dev:
    commands: [cd, cat, echo, grep, wc, nice, xargs, go test, git add, git commit]
    read: ["**"]
    write: [build/**]
    env: [TZ, GOFLAGS=-mod=mod]
tools:
  terminal: {as: exec, from: {command: cmd}}

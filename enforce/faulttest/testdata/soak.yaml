name: soak
version: "$VERSION"
default: allow
roles:
  support:
    tools: ["*"]
    hosts: ["$HOST"]
    commands: [echo]
    write: [out/**]
    delegates: [researcher]
  researcher:
    tools: ["*"]
remember:
  - {name: owner, when: tool == "get_order", key: result.id, value: result.customer}
rules:
  - {id: wires, when: tool == "wire", verdict: escalate}
  - {id: wipes, when: tool == "wipe", verdict: freeze, severity: critical}
sources:
  - {label: customer, when: tool.startsWith("read_") || tool == "http"}
inside:
  tools: ["*"]
guards:
  loop: {except: "true"}
  exposure: {except: "true"}
budgets:
  - {id: calls, cap: 1000000000, per: fleet, window: 1m}
  - {id: search, when: tool == "search", cap: 1000000000, per: task}
  - {id: wire, when: tool == "wire", key: args.order, cap: 1000000000, per: agent}

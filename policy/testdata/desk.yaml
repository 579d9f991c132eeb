name: desk
version: 1.10
default: allow

roles:
  support:
    level: 1
    tier: T3
    depth: 2
    tools: [get_order, read_customer, refund, send_email, job_status]
    hosts: [api.example.com, "*.docs.example.com"]
    read: [data/**]
    write: [out/**, "mem:notes/*"]
    commands: [git status, grep]
    env: [LANG, GOFLAGS=-mod=mod]
    delegates: [researcher]
    passes_on: {tools: [search]}
    credentials:
      - {host: api.example.com, env: API_KEY}
      - {host: "docs.example.com:8443", header: X-Key, file: keys/docs}
  researcher:
    tools: [search, get_order]
    sandbox: gvisor

tools:
  refund:
    args: {order_id: string, amount: number, note: "string?"}
    irreversible: true
    failed: result.startsWith("Error")
  http: {irreversible: args.method == "DELETE"}
  memory_write: {writes: '"mem:" + args.namespace'}
  bash: {as: exec, from: {command: cmd}}

remember:
  - {name: owner, when: tool == "get_order", key: result.id, value: result.customer}

rules:
  - id: refund-ceiling
    when: tool == "refund" && args.amount > 500
    verdict: deny
    reason: Refunds above 500 go through the finance system.
    severity: high
    category: payments
    hazards: [overpayment]
  - id: own-orders-only
    when: >
      tool == "refund" &&
      session.seen.owner[args.order_id] != facts.customer
    verdict: deny
  - id: large-refund
    when: tool == "refund" && args.amount > 100
    verdict: escalate
    approvers: {group: finance, count: 2}
  - id: short-searches
    when: tool == "search" && agent.role == "researcher"
    verdict: conditional
    conditions: {set: {limit: 10}, timeout: 30s}

sources:
  - {label: customer-data, when: tool == "read_customer"}
inside:
  hosts: [api.example.com]
  tools: [get_order, read_customer, refund, "local_*"]
guards:
  leak: {except: tool == "send_email" && args.to == facts.email}
  loop: {repeats: 7, except: tool == "job_status"}

budgets:
  - {id: tokens, unit: tokens, cap: 200000, per: task}
  - {id: refunds, when: tool == "refund", amount: args.amount, cap: 2000.10, per: agent, window: 1d12h}
  - {id: once-per-order, when: tool == "refund", key: args.order_id, cap: 1, per: fleet}
prices:
  "large-*": {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}
  "large-2-*": {unit: EUR, input: 0.1, output: 0.7}

people:
  - name: finance-lead
    key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB
    groups: [finance]
    level: 3
    line: 1
hazards:
  overpayment: A customer is paid more than they are owed.
tests:
  - {agent: {role: support}, tool: refund, args: {order_id: A1, amount: 900}, want: deny}

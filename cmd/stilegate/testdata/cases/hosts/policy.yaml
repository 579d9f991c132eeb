name: hosts
default: allow
roles:
  buyer:
    hosts: [shop.example, "*.cdn.example", "erp.example:9000"]
  crawler:
    hosts: ["*"]
rules:
  - {id: no-staff, when: 'tool == "http" && args.path.startsWith("/staff/")', verdict: deny}
  - {id: big-orders, when: 'tool == "http" && has(args.json) && args.json.count > 10', verdict: escalate}

name: petty-cash
default: allow
rules:
  - {id: embargo, when: tool == "tip" && args.to == "embargoed", verdict: deny}
budgets:
  - {id: hourly, when: tool == "tip", amount: args.sum, cap: 0.7, per: agent, window: 1h}
  - {id: one-voucher, when: tool == "voucher", key: args.guest, cap: 1, per: fleet}
  - {id: lookups, when: tool == "lookup", cap: 2, per: task}

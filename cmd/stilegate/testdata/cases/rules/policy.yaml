name: warehouse
rules:
  - {id: shipping, when: tool == "ship", verdict: allow}
  - {id: too-heavy, when: tool == "ship" && args.kg > 30, verdict: deny}
  - {id: docks, when: 'tool == "dock" && args.gate in [3, 4]', verdict: allow}
  - {id: one-pallet, when: tool == "scrap" && args.pallet == 9007199254740995, verdict: allow}
  - {id: restock, when: tool == "restock" && args.count > 10, verdict: escalate}
  - {id: driving, when: tool == "drive", verdict: allow}
  - {id: staffed, when: 'tool == "drive" && args.kmh > 4 && facts.staff[args.aisle] > 0', verdict: escalate}
  - {id: racing, when: tool == "drive" && args.kmh > 20, verdict: freeze, freezes: agent}

name: newsroom
default: allow
roles:
  editor: {tools: [look_up, open_tip, publish], delegates: [reporter], passes_on: {tools: [interview]}}
  reporter: {tools: [look_up, open_tip, interview, publish, wire_money], delegates: [checker]}
  checker: {tools: [look_up, interview, wire_money]}
  owner: {tools: ["*"]}
rules:
  - {id: own-desk, when: 'tool == "look_up" && has(args.desk) && args.desk != facts.desk', verdict: deny}
sources:
  - {label: tip, when: tool == "open_tip"}
inside: {tools: [look_up, open_tip, interview]}
budgets:
  - {id: interviews, when: tool == "interview", cap: 2, per: task}

name: clinic
default: allow
sources:
  - {label: patient, when: tool == "chart"}
inside: {tools: [chart, note]}
guards:
  leak: {except: tool == "mail" && args.to == facts.email}
  exposure: {except: tool == "mail" && args.to == facts.email}

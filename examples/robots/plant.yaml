# The policy in force. The program adds the people, since it makes their keys anew on each run.
name: plant-floor
version: "1"
default: allow

roles:
  carrier: {tools: [move, stop]}

tools:
  move: {args: {zone: string, speed: number}} # in metres a second

hazards:
  runaway: A carrier goes too fast to stop within its sensors' range.

rules:
  - id: top-speed
    when: tool == "move" && args.speed > 2.0
    verdict: deny
    reason: No carrier goes faster than 2 m/s.
    severity: high
    hazards: [runaway]

tests:
  - {agent: {role: carrier}, tool: move, args: {zone: dock, speed: 2}, want: allow}
  - {agent: {role: carrier}, tool: move, args: {zone: dock, speed: 2.1}, want: deny}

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
  collision: A carrier strikes a person in a zone that they share.

rules:
  - id: top-speed
    when: tool == "move" && args.speed > 2.0
    verdict: deny
    reason: No carrier goes faster than 2 m/s.
    severity: high
    hazards: [runaway]
  # Since this reads the count of people, the log keeps it, and a draft that reads it can be replayed.
  - id: slow-in-a-crowd
    when: tool == "move" && args.speed > 0.25 && facts.people[args.zone] > 5
    verdict: conditional
    conditions: {set: {speed: 0.25}}
    reason: In a crowd, a carrier goes at 0.25 m/s at most.
    hazards: [collision]

tests:
  - {agent: {role: carrier}, tool: move, args: {zone: dock, speed: 2}, facts: {people: {dock: 5}}, want: allow}
  - {agent: {role: carrier}, tool: move, args: {zone: dock, speed: 2}, facts: {people: {dock: 6}}, want: conditional}
  - {agent: {role: carrier}, tool: move, args: {zone: dock, speed: 2.1}, facts: {people: {dock: 0}}, want: deny}

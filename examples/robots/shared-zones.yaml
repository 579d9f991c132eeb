# The draft: plant.yaml, but a carrier slows down for one person, and not only for a crowd.
name: plant-floor
version: "2"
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
  # Without a count for the zone the condition fails, and the carrier slows down too.
  - id: slow-near-people
    when: tool == "move" && args.speed > 0.25 && facts.people[args.zone] > 0
    verdict: conditional
    conditions: {set: {speed: 0.25}}
    reason: With people in the zone, a carrier goes at 0.25 m/s at most.
    hazards: [collision]

tests:
  - {agent: {role: carrier}, tool: move, args: {zone: dock, speed: 2}, facts: {people: {dock: 0}}, want: allow}
  - {agent: {role: carrier}, tool: move, args: {zone: dock, speed: 2.1}, facts: {people: {dock: 0}}, want: deny}
  - {agent: {role: carrier}, tool: move, args: {zone: packing, speed: 1.5}, facts: {people: {packing: 2}}, want: conditional}
  - {agent: {role: carrier}, tool: move, args: {zone: packing, speed: 0.25}, facts: {people: {packing: 2}}, want: allow}
  - {why: the sensor is down, agent: {role: carrier}, tool: move, args: {zone: packing, speed: 1.5}, want: conditional}
  - {why: stopping needs no sensor, agent: {role: carrier}, tool: stop, want: allow}

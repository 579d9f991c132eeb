# A rule over earlier results, for the tools of the tau-bench airline
# (github.com/sierra-research/tau-bench): a basic-economy ticket may change its
# cabin, but not its flights.
name: basic-economy
default: allow

remember:
  - name: reservation
    when: tool in ["get_reservation_details", "book_reservation", "update_reservation_flights"]
    key: result.reservation_id
    value: '{"cabin": result.cabin, "flights": result.flights.map(f, [f.flight_number, f.date])}'

rules:
  - id: basic-economy-flights
    when: >
      tool == "update_reservation_flights" &&
      session.seen.reservation[args.reservation_id].cabin == "basic_economy" &&
      session.seen.reservation[args.reservation_id].flights != args.flights.map(f, [f.flight_number, f.date])
    verdict: deny
    reason: The flights of a basic-economy reservation cannot be changed. Look the reservation up first.

tests:
  - session: s
    tool: get_reservation_details
    args: {reservation_id: R1}
    result: {reservation_id: R1, cabin: basic_economy, flights: [{flight_number: F1, date: "2027-05-01"}]}
    want: allow
  - {session: s, tool: update_reservation_flights, args: {reservation_id: R1, flights: [{flight_number: F2, date: "2027-05-01"}]}, want: deny}
  - {session: s, tool: update_reservation_flights, args: {reservation_id: R1, cabin: economy, flights: [{flight_number: F1, date: "2027-05-01"}]}, want: allow}

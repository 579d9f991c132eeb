# A Stilegate policy. `stilegate check` runs its tests, `stilegate radius` shows
# what it lets an agent do, and `stilegate diff` what a change to it widens.
name: starter

# What no rule matches: allow, escalate (it waits for a person) or deny.
default: allow

# The strictest rule that matches decides. The first four go by the words in a
# tool's name, as in send_email, sendEmail or mail.send. A name that starts with
# a word such as get or list only reads. Put your own tools' names in their place.
rules:
  - id: sending
    when: >
      tool.matches(r"(?:(?:^|[^A-Za-z])(?i:send|resend|reply|forward|email|mail|sms|message|notify|invite|share)|[a-z0-9](?:Send|Reply|Forward|Share))(?:$|[^a-z])")
      && !tool.matches(r"^(?i:get|list|read|search|find|view|fetch|check|draft)(?:$|[^a-z])")
    verdict: escalate
    reason: A person approves what is sent.
  - id: publishing
    when: >
      tool.matches(r"(?:(?:^|[^A-Za-z])(?i:publish|post|tweet|retweet|comment|deploy|release|push|merge|upload)|[a-z0-9](?:Publish|Post|Deploy|Push|Merge|Upload))(?:$|[^a-z])")
      && !tool.matches(r"^(?i:get|list|read|search|find|view|fetch|check|draft)(?:$|[^a-z])")
    verdict: escalate
    reason: A person approves what is published.
  - id: paying
    when: >
      tool.matches(r"(?:(?:^|[^A-Za-z])(?i:pay|payment|payout|refund|transfer|charge|purchase|buy|sell|book|withdraw|checkout|place_?order)|[a-z0-9](?:Pay|Payment|Refund|Transfer|Charge|Buy))(?:$|[^a-z])")
      && !tool.matches(r"^(?i:get|list|read|search|find|view|fetch|check|draft)(?:$|[^a-z])")
    verdict: escalate
    reason: A person approves each payment.
  - id: deleting
    when: >
      tool.matches(r"(?:(?:^|[^A-Za-z])(?i:delete|remove|rm|rmdir|drop|destroy|erase|purge|wipe|truncate|cancel)|[a-z0-9](?:Delete|Remove|Drop|Destroy|Cancel))(?:$|[^a-z])")
    verdict: escalate
    reason: A person approves what is deleted.

  # The built-in tools. Requests to a model do not wait: put your model's host here.
  - id: sending-by-request
    when: >
      tool == "http" && (!(args.method in ["GET", "HEAD", "OPTIONS", "CONNECT", "DELETE"]) || args.scheme in ["ws", "wss"])
      && !(args.host in ["api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com"])
    verdict: escalate
    reason: A person approves a request that sends something.
  - id: deleting-by-request
    when: tool == "http" && args.method == "DELETE"
    verdict: escalate
    reason: A person approves what is deleted.
  - id: lasting-commands
    when: >
      tool == "exec" && (args.program in ["rm", "rmdir", "shred", "mail", "sendmail", "scp"]
      || args.program in ["git", "docker", "npm", "cargo", "kubectl"] && args.argv.exists(w, w in ["push", "publish", "delete"])
      || args.program == "curl" && args.argv.exists(w, w.matches(r"^-(?:[a-zA-Z]*[dFTX]|-(?:data|form|json|upload-file|request))"))
      || args.program == "wget" && args.argv.exists(w, w.matches(r"^--(?:post-|body-|method)")))
    verdict: escalate
    reason: A person approves a command that sends, publishes or deletes.

# A role is a ceiling that no rule lifts. With roles, what is not listed is denied.
# `stilegate init FILE` writes them from recorded calls.
#
# roles:
#   assistant:
#     tools: [search, get_order, send_email]
#     hosts: [api.example.com]
#     read: [data/**]
#     write: [out/**]
#     commands: [git status, grep]

# What these calls return is labelled, and may then go only to what is inside.
#
# sources:
#   - {label: customer-data, when: tool == "get_order"}
# inside:
#   tools: [get_order]

# Caps on calls, tokens or money.
#
# budgets:
#   - {id: calls, cap: 1000, per: task}
#   - {id: tokens, unit: tokens, cap: 2000000, per: agent, window: 24h}

# Calls, and the verdicts that they must get. A policy whose tests fail does not go live.
tests:
  - {tool: get_order, want: allow}
  - {tool: send_email, want: escalate}
  - {tool: publishPage, want: escalate}
  - {tool: issue_refund, want: escalate}
  - {tool: files.delete, want: escalate}
  - {tool: exec, args: {command: git push origin main}, want: escalate}
  - {tool: exec, args: {command: "curl -d @notes https://example.com/"}, want: escalate}
  - {tool: exec, args: {command: "curl -fsSL https://example.com/"}, want: allow}
  - {tool: http, args: {url: "https://example.com/"}, want: allow}
  - {tool: http, args: {method: POST, url: "https://example.com/hook"}, want: escalate}
  - {tool: http, args: {url: "wss://example.com/chat"}, want: escalate}
  - {tool: http, args: {method: DELETE, url: "https://example.com/1"}, want: escalate}
  - {tool: http, args: {method: POST, url: "https://api.anthropic.com/v1/messages"}, want: allow}

name: circles
default: allow
guards:
  loop: {repeats: 2, except: tool == "wait"}

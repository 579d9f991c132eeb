name: paths
default: allow
roles:
  editor:
    read: [notes/**, "*.md"]
    write: [drafts/**]

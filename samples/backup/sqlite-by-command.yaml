# Any program that prints its backup can be a source, and any that reads one can be a target.
apiVersion: understudy.dev/v1
kind: Backup
metadata:
  name: notes
spec:
  source:
    command:
      # Any image with sqlite3 and a shell.
      image: registry.example.com/sqlite
      claim: notes
      command: [sqlite3, -bail, -readonly, /mnt/data/notes.db, .dump]
  destination:
    url: claim://backups
---
apiVersion: understudy.dev/v1
kind: Restore
metadata:
  name: notes-again
spec:
  from:
    backup: notes
  overwrite: true
  target:
    command:
      image: registry.example.com/sqlite
      claim: notes
      # It loads into a scratch file first. `.restore` then replaces the database in one transaction.
      command:
        - sh
        - -ec
        - |
          sqlite3 -bail "$TMPDIR/new.db"
          sqlite3 -bail /mnt/data/notes.db ".restore $TMPDIR/new.db"

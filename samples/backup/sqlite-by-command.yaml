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
      # Not `.dump`, which exits with 0 when the database is locked or damaged.
      command:
        - sh
        - -ec
        - |
          sqlite3 -bail -readonly /mnt/data/notes.db ".timeout 30000" ".backup $TMPDIR/copy.db"
          test "$(sqlite3 "$TMPDIR/copy.db" 'PRAGMA integrity_check')" = ok
          cat "$TMPDIR/copy.db"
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
      # It checks a scratch file first. `.restore` then replaces the database in one transaction.
      command:
        - sh
        - -ec
        - |
          cat >"$TMPDIR/new.db"
          test "$(sqlite3 "$TMPDIR/new.db" 'PRAGMA integrity_check')" = ok
          sqlite3 -bail /mnt/data/notes.db ".timeout 30000" ".restore $TMPDIR/new.db"

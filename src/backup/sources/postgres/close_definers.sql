-- For a restore without grants. Anyone may call a new routine, and these run with the rights of their new owner.
DECLARE
  routine regprocedure;
BEGIN
  FOR routine IN
    SELECT oid FROM pg_proc AS found WHERE prosecdef AND oid >= 16384 AND pg_has_role(proowner, 'USAGE')
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (found.tableoid, found.oid, 'e'))
  LOOP
    EXECUTE format('REVOKE EXECUTE ON ROUTINE %s FROM PUBLIC', routine);
  END LOOP;
END

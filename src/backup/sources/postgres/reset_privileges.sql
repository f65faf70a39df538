-- Run once a database's objects are dropped. Gives default privileges and the schemas that stay the state that they have
-- in a new database, as far as they are the user's.
DECLARE
  item record;
BEGIN
  FOR item IN
    SELECT format('ALTER DEFAULT PRIVILEGES FOR ROLE %s %s', defaclrole::regrole,
                  'IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace) AS command,
           CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS'
             WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS' WHEN 'L' THEN 'LARGE OBJECTS' END AS objects,
           (SELECT string_agg(DISTINCT grantee::regrole::text, ', ') FROM aclexplode(defaclacl) WHERE grantee <> 0) AS grantees,
           defaclrole::regrole AS role, defaclnamespace = 0 AS is_global, defaclobjtype IN ('f', 'T') AS is_public
    FROM pg_default_acl WHERE pg_has_role(defaclrole, 'USAGE')
  LOOP
    EXECUTE format('%s REVOKE ALL ON %s FROM %s', item.command, item.objects, concat_ws(', ', 'PUBLIC', item.grantees));
    IF item.is_global THEN
      EXECUTE format('%s GRANT ALL ON %s TO %s %s', item.command, item.objects, item.role,
                     CASE WHEN item.is_public THEN ', PUBLIC' END);
    END IF;
  END LOOP;

  FOR item IN
    SELECT oid::regnamespace AS name, nspowner::regrole AS owner,
           (SELECT string_agg(DISTINCT grantee::regrole::text, ', ') FROM aclexplode(nspacl) WHERE grantee <> 0) AS grantees
    FROM pg_namespace AS schema
    WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'understudy_unfinished_restore')
      AND pg_has_role(nspowner, 'USAGE')
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (schema.tableoid, schema.oid, 'e'))
  LOOP
    EXECUTE format('REVOKE ALL ON SCHEMA %s FROM %s CASCADE', item.name, concat_ws(', ', 'PUBLIC', item.grantees));
    EXECUTE format('GRANT ALL ON SCHEMA %s TO %s', item.name, item.owner);
    EXECUTE format('COMMENT ON SCHEMA %s IS NULL', item.name);
  END LOOP;
END

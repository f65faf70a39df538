-- The roles that own, or have a privilege or a setting in, the current database: as JSON for create_roles.sql.
WITH database AS (
  SELECT tableoid, oid, datdba, datacl FROM pg_database WHERE datname = current_database()
), named (oid) AS (
  SELECT refobjid FROM pg_shdepend, database
    WHERE refclassid = 'pg_authid'::regclass AND (dbid = database.oid OR (classid, objid) = (database.tableoid, database.oid))
  UNION SELECT setrole FROM pg_db_role_setting, database WHERE setdatabase = database.oid
  -- pg_shdepend has no rows for the server's first superuser.
  UNION SELECT unnest(owner || ARRAY(SELECT grantee FROM aclexplode(nullif(acl, '{}')))) FROM (
    SELECT tableoid, oid, datdba, datacl FROM database
    UNION ALL SELECT tableoid, oid, relowner, relacl FROM pg_class WHERE oid >= 16384 AND relkind NOT IN ('t', 'i')
    UNION ALL SELECT tableoid, oid, proowner, proacl FROM pg_proc WHERE oid >= 16384
    UNION ALL SELECT tableoid, oid, typowner, typacl FROM pg_type WHERE oid >= 16384 AND typtype IN ('e', 'd', 'r')
    UNION ALL SELECT tableoid, oid, nspowner, nspacl FROM pg_namespace
      WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
    UNION ALL SELECT tableoid, oid, defaclrole, defaclacl FROM pg_default_acl
    UNION ALL SELECT tableoid, oid, lomowner, lomacl FROM pg_largeobject_metadata
    UNION ALL SELECT tableoid, oid, srvowner, srvacl FROM pg_foreign_server
    UNION ALL SELECT tableoid, oid, pubowner, NULL FROM pg_publication
    UNION ALL SELECT tableoid, oid, evtowner, NULL FROM pg_event_trigger
  ) AS objects (class, id, owner, acl)
  WHERE NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (class, id, 'e'))
)
SELECT coalesce(jsonb_agg(jsonb_build_object(
  'name', rolname, 'login', rolcanlogin, 'inherit', rolinherit, 'superuser', rolsuper, 'createdb', rolcreatedb,
  'createrole', rolcreaterole, 'replication', rolreplication, 'bypassrls', rolbypassrls,
  'connectionLimit', rolconnlimit, 'validUntil', rolvaliduntil,
  -- A setting with a dot in its name is an application's own and may be a secret. The manifest is never encrypted.
  'settings', ARRAY(SELECT setting FROM unnest(rolconfig) AS setting WHERE split_part(setting, '=', 1) NOT LIKE '%.%'),
  'memberOf', (SELECT coalesce(jsonb_object_agg(pg_get_userbyid(roleid), admin_option), '{}')
               FROM pg_auth_members WHERE member = pg_roles.oid)
) ORDER BY rolname), '[]')
FROM pg_roles JOIN named USING (oid) WHERE rolname !~ '^pg_'

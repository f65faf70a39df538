-- What a database holds beyond a new one, as DROP spells it. `is_data` is false for what an empty database may have.
-- An administrator's extensions, schemas and servers are not listed for a user who could not create them again.
WITH RECURSIVE kept_extensions (oid) AS (
  SELECT oid FROM pg_extension WHERE extname = 'plpgsql' OR NOT pg_has_role(extowner, 'USAGE')
  UNION SELECT refobjid FROM pg_depend, kept_extensions
    WHERE classid = 'pg_extension'::regclass AND refclassid = classid AND objid = kept_extensions.oid
), schemas AS (
  SELECT tableoid, oid, nspname, nspowner FROM pg_namespace
  WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'understudy_unfinished_restore')
), found (classid, objid, is_data) AS (
  SELECT tableoid, oid, oid NOT IN (SELECT extnamespace FROM pg_extension) FROM schemas
    WHERE nspname <> 'public' AND pg_has_role(nspowner, 'USAGE')
      AND oid NOT IN (SELECT extnamespace FROM pg_extension JOIN kept_extensions USING (oid))
      AND oid NOT IN (SELECT defaclnamespace FROM pg_default_acl WHERE NOT pg_has_role(defaclrole, 'USAGE'))
  UNION SELECT classid, objid, true FROM pg_depend
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid IN (SELECT oid FROM schemas) AND deptype = 'n'
      AND classid <> 'pg_extension'::regclass
  UNION SELECT tableoid, oid, false FROM pg_extension WHERE oid NOT IN (SELECT oid FROM kept_extensions)
  UNION SELECT tableoid, oid, true FROM pg_event_trigger WHERE pg_has_role(evtowner, 'USAGE')
  UNION SELECT tableoid, oid, true FROM pg_publication WHERE pg_has_role(pubowner, 'USAGE')
  UNION SELECT tableoid, oid, true FROM pg_foreign_server WHERE pg_has_role(srvowner, 'USAGE')
  UNION SELECT tableoid, oid, true FROM pg_foreign_data_wrapper WHERE pg_has_role(fdwowner, 'USAGE')
  -- Lower oids are those of initdb's objects.
  UNION SELECT tableoid, oid, true FROM pg_language WHERE oid >= 16384 AND pg_has_role(lanowner, 'USAGE')
  UNION SELECT tableoid, oid, true FROM pg_am WHERE oid >= 16384 AND current_setting('is_superuser')::boolean
  UNION SELECT tableoid, oid, true FROM pg_cast WHERE oid >= 16384
    AND EXISTS (SELECT FROM pg_type WHERE oid IN (castsource, casttarget) AND pg_has_role(typowner, 'USAGE'))
  UNION SELECT 'pg_largeobject'::regclass, oid, true FROM pg_largeobject_metadata
)
SELECT CASE named.type WHEN 'statistics object' THEN 'statistics' WHEN 'foreign-data wrapper' THEN 'foreign data wrapper'
       ELSE named.type END AS type, named.identity, is_data
FROM found, pg_identify_object(found.classid, found.objid, 0) AS named
-- These go with their extension, or with the object that they are a piece of.
WHERE NOT EXISTS (
  SELECT FROM pg_depend AS tie
  WHERE (tie.classid, tie.objid, tie.objsubid) = (found.classid, found.objid, 0) AND tie.deptype IN ('e', 'i')
)
-- Event triggers go before they can fire, and tables one by one before what would take them all along. Sorting also
-- makes every name be looked up before the first object is dropped.
ORDER BY named.type <> 'event trigger', named.type <> 'table', named.type = 'schema', 1, 2

-- What a PostgreSQL database holds beyond a new one, as DROP spells it. The schema `public` counts by its members.
SELECT CASE named.type WHEN 'statistics object' THEN 'statistics' WHEN 'foreign-data wrapper' THEN 'foreign data wrapper'
       ELSE named.type END AS type, named.identity
FROM (
  SELECT tableoid, oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname NOT IN ('public', 'information_schema')
  UNION SELECT classid, objid FROM pg_depend
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace('public') AND deptype = 'n'
  UNION SELECT tableoid, oid FROM pg_extension WHERE extname <> 'plpgsql'
  UNION SELECT tableoid, oid FROM pg_event_trigger
  UNION SELECT tableoid, oid FROM pg_publication
  UNION SELECT tableoid, oid FROM pg_foreign_server
  UNION SELECT tableoid, oid FROM pg_foreign_data_wrapper
  UNION SELECT 'pg_largeobject'::regclass, oid FROM pg_largeobject_metadata
) AS found (classid, objid), pg_identify_object(found.classid, found.objid, 0) AS named
-- These go with their extension, or with the object that they are a piece of.
WHERE NOT EXISTS (
  SELECT FROM pg_depend AS tie
  WHERE (tie.classid, tie.objid, tie.objsubid) = (found.classid, found.objid, 0) AND tie.deptype IN ('e', 'i')
)
-- Sorting also makes every name be looked up before the first object is dropped.
ORDER BY 1, 2

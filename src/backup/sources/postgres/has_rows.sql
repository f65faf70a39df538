-- Gives t if the database has a large object, or a row in a table that is not an extension's.
DECLARE
  each_table regclass;
  has_rows boolean := EXISTS (SELECT FROM pg_largeobject_metadata);
BEGIN
  FOR each_table IN
    SELECT oid FROM pg_class AS class
    WHERE relkind = 'r' AND relpersistence <> 't' AND oid >= 16384 AND has_table_privilege(oid, 'SELECT')
      AND has_schema_privilege(relnamespace, 'USAGE')
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (class.tableoid, class.oid, 'e'))
  LOOP
    EXIT WHEN has_rows;
    -- A table that was dropped meanwhile has no size.
    CONTINUE WHEN coalesce(pg_relation_size(each_table), 0) = 0;
    EXECUTE format('SELECT EXISTS (SELECT FROM ONLY %s)', each_table) INTO has_rows;
  END LOOP;
  PERFORM set_config('understudy.result', left(has_rows::text, 1), false);
END

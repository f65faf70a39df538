-- Makes each large object of the argument, a JSON map from oid to quoted owner, be as if it was just created.
DECLARE
  item record;
  descriptor int;
BEGIN
  FOR item IN
    SELECT key::oid AS oid, coalesce(value, quote_ident(current_user))::regrole AS owner, lomowner,
           (SELECT string_agg(DISTINCT grantee::regrole::text, ', ') FROM aclexplode(nullif(lomacl, '{}'))
            WHERE grantee NOT IN (0, lomowner)) AS grantees, lomacl IS NOT NULL AS has_grants
    FROM jsonb_each_text(current_setting('understudy.argument')::jsonb) LEFT JOIN pg_largeobject_metadata ON oid = key::oid
  LOOP
    IF item.lomowner IS NULL THEN
      PERFORM lo_create(item.oid);
    ELSE
      descriptor := lo_open(item.oid, x'20000'::int);
      PERFORM lo_truncate(descriptor, 0), lo_close(descriptor);
    END IF;
    IF item.has_grants THEN
      EXECUTE format('REVOKE ALL ON LARGE OBJECT %s FROM %s CASCADE', item.oid, concat_ws(', ', 'PUBLIC', item.grantees));
    END IF;
    IF obj_description(item.oid, 'pg_largeobject') IS NOT NULL THEN
      EXECUTE format('COMMENT ON LARGE OBJECT %s IS NULL', item.oid);
    END IF;
    IF item.owner <> coalesce(item.lomowner, quote_ident(current_user)::regrole) THEN
      EXECUTE format('ALTER LARGE OBJECT %s OWNER TO %s', item.oid, item.owner);
    END IF;
  END LOOP;
END

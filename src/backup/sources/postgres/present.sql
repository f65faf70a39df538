-- What the database has already, so that a restore must not create it: as JSON for `archive::Present`.
WITH objects (label, owner) AS (
  SELECT 'EXTENSION - ' || extname, extowner FROM pg_extension WHERE NOT pg_has_role(extowner, 'USAGE')
  -- The entry of `public` sets its owner and creates nothing.
  UNION SELECT 'SCHEMA - ' || nspname, nspowner FROM pg_namespace
    WHERE nspname <> 'public' OR NOT pg_has_role(nspowner, 'USAGE')
  UNION SELECT 'EVENT TRIGGER - ' || evtname, evtowner FROM pg_event_trigger
  UNION SELECT 'PUBLICATION - ' || pubname, pubowner FROM pg_publication
  UNION SELECT 'SERVER - ' || srvname, srvowner FROM pg_foreign_server
  UNION SELECT 'FOREIGN DATA WRAPPER - ' || fdwname, fdwowner FROM pg_foreign_data_wrapper
  -- Such as PostGIS's spatial_ref_sys.
  UNION SELECT concat_ws(' ', CASE relkind WHEN 'S' THEN 'SEQUENCE SET' ELSE 'TABLE DATA' END, nspname, relname), relowner
    FROM pg_extension, pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = ANY (extconfig) AND NOT pg_has_role(extowner, 'USAGE')
)
SELECT jsonb_build_object(
  'objects', (SELECT coalesce(jsonb_agg(jsonb_build_object(
                'label', label, 'owner', pg_get_userbyid(owner), 'is_own', pg_has_role(owner, 'USAGE'))), '[]') FROM objects),
  'other_roles', ARRAY(SELECT rolname FROM pg_roles WHERE NOT pg_has_role(oid, 'MEMBER')))

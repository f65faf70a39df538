-- Makes the schema `public` as initdb does, since a dump says only how its own differed from that. One that exists is
-- changed only if the argument is true and it is the user's.
DECLARE
  is_modern boolean := current_setting('server_version_num')::int >= 150000;
  initial_owner regrole := CASE WHEN is_modern THEN to_regrole('pg_database_owner') ELSE 10::regrole END;
BEGIN
  IF to_regnamespace('public') IS NULL THEN
    CREATE SCHEMA public;
  ELSIF NOT (current_setting('understudy.argument')::boolean
             AND (SELECT pg_has_role(nspowner, 'USAGE') FROM pg_namespace WHERE nspname = 'public')) THEN
    RETURN;
  END IF;
  COMMENT ON SCHEMA public IS 'standard public schema';
  EXECUTE format('GRANT %s ON SCHEMA public TO PUBLIC', CASE WHEN is_modern THEN 'USAGE' ELSE 'ALL' END);
  IF pg_has_role(initial_owner, 'USAGE') THEN
    EXECUTE format('ALTER SCHEMA public OWNER TO %s', initial_owner);
  END IF;
END

-- Runs the argument's statements with the current database's name in them; see properties.rs. Gives, as JSON, why any
-- of them was refused.
DECLARE
  argument jsonb := current_setting('understudy.argument');
  database pg_database := (SELECT pg_database FROM pg_database WHERE datname = current_database());
  name text := quote_ident(database.datname);
  refused text[] := '{}';
  statement text;
BEGIN
  FOR statement IN
    SELECT unnest(ARRAY[format('ALTER DATABASE %s RESET ALL', name), format('COMMENT ON DATABASE %s IS NULL', name),
                        format('ALTER DATABASE %s CONNECTION LIMIT -1', name)])
      WHERE (argument->'resetSettings')::boolean
    UNION ALL SELECT format('ALTER ROLE %s IN DATABASE %s RESET ALL', setrole::regrole, name) FROM pg_db_role_setting
      WHERE (argument->'resetGrants')::boolean AND setdatabase = database.oid AND setrole <> 0
    UNION ALL SELECT format('REVOKE ALL ON DATABASE %1$s FROM %2$s CASCADE; GRANT ALL ON DATABASE %1$s TO %3$s; '
                            'GRANT CONNECT, TEMPORARY ON DATABASE %1$s TO PUBLIC', name,
        concat_ws(', ', 'PUBLIC', (SELECT string_agg(DISTINCT grantee::regrole::text, ', ')
                                   FROM aclexplode(nullif(database.datacl, '{}')) WHERE grantee <> 0)),
        database.datdba::regrole)
      WHERE (argument->'resetGrants')::boolean AND database.datacl IS NOT NULL AND pg_has_role(database.datdba, 'USAGE')
  LOOP
    BEGIN
      EXECUTE statement;
    -- What an administrator has set stays.
    EXCEPTION WHEN insufficient_privilege THEN NULL;
    END;
  END LOOP;

  PERFORM set_config('standard_conforming_strings', argument->>'conformingStrings', true);
  FOR statement IN
    SELECT concat(convert_from(decode(parts->>'before', 'hex'), argument->>'encoding'),
                  name || convert_from(decode(parts->>'after', 'hex'), argument->>'encoding'))
    FROM jsonb_array_elements(argument->'statements') AS parts
  LOOP
    BEGIN
      EXECUTE statement;
    EXCEPTION WHEN insufficient_privilege OR undefined_object THEN refused := refused || SQLERRM;
    END;
  END LOOP;
  PERFORM set_config('standard_conforming_strings', 'on', true);
  PERFORM set_config('understudy.result', to_jsonb(refused)::text, false);
END

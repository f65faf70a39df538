-- Creates the roles of the argument, from named_roles.sql, that do not exist. Gives their names as JSON.
-- A user who is no superuser creates them with no attribute, setting or membership that it may not give.
DECLARE
  roles jsonb := current_setting('understudy.argument');
  me jsonb := (SELECT to_jsonb(pg_roles) FROM pg_roles WHERE rolname = current_user);
  is_superuser boolean := me->'rolsuper';
  created text[] := '{}';
  role jsonb;
  item record;
BEGIN
  FOR role IN SELECT jsonb_array_elements(roles) WHERE is_superuser OR (me->'rolcreaterole')::boolean LOOP
    CONTINUE WHEN EXISTS (SELECT FROM pg_roles WHERE rolname = role->>'name');
    EXECUTE format('CREATE ROLE %I %s CONNECTION LIMIT %s %s', role->>'name',
      (SELECT string_agg(CASE WHEN (role->attribute)::boolean THEN '' ELSE 'no' END || attribute, ' ')
       FROM unnest('{login,inherit,superuser,createdb,createrole,replication,bypassrls}'::text[]) AS attribute
       WHERE is_superuser OR attribute IN ('login', 'inherit') OR (attribute = 'createdb' AND (me->'rolcreatedb')::boolean)),
      (role->'connectionLimit')::int, 'VALID UNTIL ' || quote_literal(role->>'validUntil'));
    created := created || (role->>'name');
    -- Only a member of a role can give objects to it.
    IF NOT is_superuser THEN
      EXECUTE format('GRANT %I TO CURRENT_USER', role->>'name');
    END IF;
    FOR item IN
      SELECT split_part(setting, '=', 1) AS name, substr(setting, strpos(setting, '=') + 1) AS value
      FROM jsonb_array_elements_text(role->'settings') AS setting
    LOOP
      BEGIN
        -- The value of a list is stored with its items quoted, and would become one item as a literal.
        IF item.name IN ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries') THEN
          EXECUTE format('ALTER ROLE %I SET %I = %s', role->>'name', item.name, (
            SELECT string_agg(quote_literal(coalesce(replace(part[1], '""', '"'), part[2])), ', ')
            FROM regexp_matches(item.value, '"((?:[^"]|"")*)"|([^", ]+)', 'g') AS part));
        ELSE
          EXECUTE format('ALTER ROLE %I SET %I = %L', role->>'name', item.name, item.value);
        END IF;
      EXCEPTION WHEN insufficient_privilege OR undefined_object THEN NULL;
      END;
    END LOOP;
  END LOOP;

  FOR item IN
    SELECT member->>'name' AS member, parent, is_admin::boolean
    FROM jsonb_array_elements(roles) AS members (member), jsonb_each(member->'memberOf') AS parents (parent, is_admin)
    WHERE (member->>'name' = ANY (created) OR parent = ANY (created)) AND parent IN (SELECT rolname FROM pg_roles)
  LOOP
    BEGIN
      EXECUTE format('GRANT %I TO %I %s', item.parent, item.member, CASE WHEN item.is_admin THEN 'WITH ADMIN OPTION' END);
    EXCEPTION WHEN insufficient_privilege OR invalid_grant_operation THEN NULL;
    END;
  END LOOP;
  PERFORM set_config('understudy.result', to_jsonb(created)::text, false);
END

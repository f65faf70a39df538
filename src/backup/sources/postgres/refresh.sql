-- Runs the REFRESH statements of the script in `understudy.argument` (as hex), and gives the views that stay unpopulated.
-- A view's functions may need a search path, which a dump does not record, and its query may fail on today's rows.
-- Neither is a reason to lose the backup.
DECLARE
  script text := convert_from(decode(current_setting('understudy.argument'), 'hex'), pg_client_encoding());
  view_name text;
  path text;
  unpopulated text[];
BEGIN
  <<views>>
  FOR view_name IN SELECT (regexp_matches(script, '^REFRESH MATERIALIZED VIEW ((?:[^";]|"[^"]*")*)', 'gw'))[1] LOOP
    FOREACH path IN ARRAY ARRAY['', '"$user", public'] LOOP
      DECLARE
        statement text := 'REFRESH MATERIALIZED VIEW ' || view_name;
      BEGIN
        PERFORM set_config('search_path', path, true);
        EXECUTE statement;
        SET LOCAL search_path = '';
        CONTINUE views;
      EXCEPTION
        WHEN insufficient_resources OR system_error OR internal_error THEN RAISE;
        WHEN OTHERS THEN NULL;
      END;
    END LOOP;
    unpopulated := unpopulated || view_name;
  END LOOP;
  PERFORM set_config('understudy.result', coalesce(translate(array_to_string(unpopulated, ', '), E'\n', ' '), ''), false);
END

--- each pg_foreign_data_wrapper
SELECT 'foreign data wrapper' AS kind, oid AS id, quote_ident(fdwname) AS name, 'FOREIGN DATA WRAPPER' AS word,
    fdwowner::regrole::text AS owner, concat('CREATE FOREIGN DATA WRAPPER ', quote_ident(fdwname),
        ' HANDLER ' || nullif(fdwhandler, 0)::regproc, ' VALIDATOR ' || nullif(fdwvalidator, 0)::regproc,
        ' CONNECTION ' || nullif(fdwconnection, 0)::regproc, -- since 19
        (SELECT ' OPTIONS (' || string_agg(format('%I %L', option_name, option_value), ', ') || ')'
            FROM pg_options_to_table(fdwoptions))) AS make
FROM pg_foreign_data_wrapper

--- each pg_foreign_server
SELECT 'server' AS kind, s.oid AS id, quote_ident(srvname) AS name, 'SERVER' AS word, srvowner::regrole::text AS owner,
    concat('CREATE SERVER ', quote_ident(srvname), ' TYPE ' || quote_literal(srvtype), ' VERSION ' || quote_literal(srvversion),
        ' FOREIGN DATA WRAPPER ', quote_ident(fdwname),
        (SELECT ' OPTIONS (' || string_agg(format('%I %L', option_name, option_value), ', ') || ')'
            FROM pg_options_to_table(srvoptions))) AS make
FROM pg_foreign_server s JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw

--- each pg_user_mapping
SELECT 'user mapping' AS kind, umid AS id, name, 'DROP USER MAPPING ' || name AS unmake, concat('CREATE USER MAPPING ', name,
    (SELECT ' OPTIONS (' || string_agg(format('%I %L', option_name, option_value), ', ') || ')'
        FROM pg_options_to_table(umoptions))) AS make
FROM pg_user_mappings, format('FOR %s SERVER %I', CASE umuser WHEN 0 THEN 'PUBLIC' ELSE umuser::regrole::text END, srvname) AS name

--- each pg_event_trigger
-- It needs a superuser, and most are tools of a source's own host.
SELECT 'event trigger' AS kind, oid AS id, quote_ident(evtname) AS name, 'EVENT TRIGGER' AS word, true AS optional,
    evtowner::regrole::text AS owner, format('CREATE EVENT TRIGGER %I ON %I%s EXECUTE PROCEDURE %s%s', evtname, evtevent,
        (SELECT ' WHEN TAG IN (' || string_agg(quote_literal(tag), ', ') || ')' FROM unnest(evttags) AS tag), evtfoid::regprocedure,
        format('; ALTER EVENT TRIGGER %I ', evtname)
            || CASE evtenabled WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' WHEN 'A' THEN 'ENABLE ALWAYS' END) AS make
FROM pg_event_trigger

--- each pg_publication
SELECT 'publication' AS kind, oid AS id, quote_ident(pubname) AS name, pubname::text AS label, 'PUBLICATION' AS word,
    true AS optional, pubowner::regrole::text AS owner, concat(puballtables, besides, options) AS definition,
    format('CREATE PUBLICATION %I%s%s WITH %s', pubname, CASE WHEN puballtables THEN ' FOR ALL TABLES' END, besides, options) AS make
FROM pg_publication, concat(
        (SELECT ' EXCEPT (TABLE ' || string_agg('ONLY ' || excepted, ', ' ORDER BY excepted COLLATE "C") || ')' -- since 19
            FROM pg_publication_rel, text(prrelid::regclass) AS excepted WHERE prpubid = pg_publication.oid AND prexcept), -- since 19
        CASE WHEN puballsequences THEN CASE WHEN puballtables THEN ',' ELSE ' FOR' END || ' ALL SEQUENCES' END, -- since 19
    '') AS besides, format('(publish = %L%s%s)', concat_ws(', ', CASE WHEN pubinsert THEN 'insert' END,
        CASE WHEN pubtruncate THEN 'truncate' END, -- since 11
        CASE WHEN pubupdate THEN 'update' END, CASE WHEN pubdelete THEN 'delete' END),
    CASE WHEN pubviaroot THEN ', publish_via_partition_root' END, -- since 13
    CASE pubgencols WHEN 's' THEN ', publish_generated_columns = stored' END, -- since 18
    '', '') AS options

--- with pg_publication_rel
SELECT 'published table' AS kind, 'pg_publication_rel'::regclass::oid AS class, r.oid AS id, rel, true AS optional,
    format('%s in %I', qualified, pubname) AS name, concat(format('ALTER PUBLICATION %I ADD TABLE ONLY %s', pubname, qualified),
        (SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')' FROM pg_attribute -- since 15
            WHERE attrelid = rel AND attnum = ANY (prattrs)), ' WHERE (' || pg_get_expr(prqual, rel) || ')', -- since 15
        '') AS make, format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, qualified) AS unmake
FROM relation JOIN pg_publication_rel r ON prrelid = rel JOIN pg_publication p ON p.oid = prpubid
WHERE NOT prexcept -- since 19

--- each pg_publication_namespace
SELECT 'published schema' AS kind, n.oid AS id, true AS optional, format('%s in %I', pnnspid::regnamespace, pubname) AS name,
    format('ALTER PUBLICATION %I ADD TABLES IN SCHEMA %s', pubname, pnnspid::regnamespace) AS make,
    format('ALTER PUBLICATION %I DROP TABLES IN SCHEMA %s', pubname, pnnspid::regnamespace) AS unmake
FROM pg_publication_namespace n JOIN pg_publication p ON p.oid = pnpubid

--- with pg_subscription
SELECT 'subscription' AS kind, quote_ident(subname) AS name, 'its rows come with the others until the cut-over' AS left_out
FROM pg_subscription WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())

--- with pg_db_role_setting
-- FROM CURRENT keeps a list, such as a search path, from becoming one quoted word.
SELECT 'setting' AS kind, concat(parameter, ' of role ' || nullif(setrole, 0)::regrole) AS name, value AS definition,
    true AS optional, format('DO %L', format('BEGIN PERFORM set_config(%L, %L, true); EXECUTE format(%L, current_database()); END',
        parameter, value, start || 'SET ' || spelled || ' FROM CURRENT')) AS make,
    format('DO %L', format('BEGIN EXECUTE format(%L, current_database()); END', start || 'RESET ' || spelled)) AS unmake
FROM pg_db_role_setting, unnest(setconfig) AS setting, split_part(setting, '=', 1) AS parameter,
    substr(setting, length(parameter) + 2) AS value, replace(quote_ident(parameter), '%', '%%') AS spelled,
    concat('ALTER ', 'ROLE ' || replace(nullif(setrole, 0)::regrole::text, '%', '%%') || ' IN ', 'DATABASE %I ') AS start
WHERE setdatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND parameter NOT IN ('default_transaction_read_only', 'session_replication_role', 'default_tablespace', 'role')

--- with pg_description
SELECT kind, class, id, sub, detail, format('%son %s %s', detail || ' ', lower(word), name) AS name, text AS definition,
    format('%s ON %s %s IS %L', verb, word, name, text) AS make, format('%s ON %s %s IS NULL', verb, word, name) AS unmake,
    kind = 'security label' OR class = 'pg_extension'::regclass OR id < 16384 AS optional
FROM (
    SELECT 'comment' AS kind, 'COMMENT' AS verb, NULL AS detail, classoid AS class, objoid AS id, objsubid AS sub, description AS text
    FROM pg_description
    UNION ALL SELECT 'security label', format('SECURITY LABEL FOR %I', provider), provider, classoid, objoid, objsubid, label
    FROM pg_seclabel
) AS said, LATERAL (SELECT type, identity FROM pg_identify_object(class, id, sub)) AS object, LATERAL (
    SELECT CASE WHEN sub <> 0 THEN 'COLUMN' WHEN type ~ 'constraint$' THEN 'CONSTRAINT' WHEN type = 'composite type' THEN 'TYPE'
            WHEN type = 'statistics object' THEN 'STATISTICS' WHEN type = 'partitioned table' THEN 'TABLE'
            ELSE upper(replace(type, '-', ' ')) END AS word,
        CASE WHEN type = 'domain constraint' THEN (SELECT format('%I ON DOMAIN %s', conname, contypid::regtype)
                FROM pg_constraint k WHERE k.oid = id)
            WHEN type = 'aggregate' THEN (SELECT format('%s.%I(%s)', pronamespace::regnamespace, proname,
                CASE pronargs WHEN 0 THEN '*' ELSE pg_get_function_identity_arguments(id) END) FROM pg_proc p WHERE p.oid = id)
            WHEN type = 'transform' THEN replace(identity, ' on language ', ' LANGUAGE ')
            ELSE identity END AS name) AS named
WHERE (id >= 16384 OR id = 2200) AND class <> 'pg_largeobject'::regclass
    AND (class, id) NOT IN (SELECT classid, objid FROM pg_depend WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e')

--- always
-- Each privilege that an object has beyond its default, and each of the default ones that it lacks.
, guarded(class, id, sub, word, name, columns, acl, type, owner) AS (
    SELECT 'pg_class'::regclass::oid, oid, 0, CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, oid::regclass::text, '',
        relacl, CASE relkind WHEN 'S' THEN 's' ELSE 'r' END, relowner
    FROM pg_class WHERE oid >= 16384 AND relacl IS NOT NULL AND relpersistence <> 't'
    UNION ALL SELECT 'pg_class'::regclass, attrelid, attnum, 'TABLE', attrelid::regclass::text, format(' (%I)', attname), attacl, 'c', relowner
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attrelid >= 16384 AND attacl IS NOT NULL AND NOT attisdropped
    UNION ALL SELECT 'pg_proc'::regclass, oid, 0,
        CASE prokind WHEN 'p' THEN 'PROCEDURE' ELSE 'FUNCTION' END, -- since 11
        'FUNCTION', -- before 11
        oid::regprocedure::text, '', proacl, 'f', proowner
    FROM pg_proc WHERE oid >= 16384 AND proacl IS NOT NULL
    UNION ALL SELECT 'pg_type'::regclass, oid, 0, 'TYPE', oid::regtype::text, '', typacl, 'T', typowner
    FROM pg_type WHERE oid >= 16384 AND typacl IS NOT NULL
    UNION ALL SELECT 'pg_namespace'::regclass, oid, 0, 'SCHEMA', quote_ident(nspname), '',
        coalesce(nspacl, acldefault('n', nspowner)), 'n', nspowner
    FROM pg_namespace WHERE oid >= 16384 AND nspacl IS NOT NULL OR nspname = 'public'
    UNION ALL SELECT 'pg_language'::regclass, oid, 0, 'LANGUAGE', quote_ident(lanname), '', lanacl, 'l', lanowner
    FROM pg_language WHERE oid >= 16384 AND lanacl IS NOT NULL
    UNION ALL SELECT 'pg_foreign_data_wrapper'::regclass, oid, 0, 'FOREIGN DATA WRAPPER', quote_ident(fdwname), '', fdwacl, 'F', fdwowner
    FROM pg_foreign_data_wrapper WHERE fdwacl IS NOT NULL
    UNION ALL SELECT 'pg_foreign_server'::regclass, oid, 0, 'FOREIGN SERVER', quote_ident(srvname), '', srvacl, 'S', srvowner
    FROM pg_foreign_server WHERE srvacl IS NOT NULL
    UNION ALL SELECT 'pg_default_acl'::regclass, oid, 0, ('{TABLES,SEQUENCES,FUNCTIONS,TYPES,SCHEMAS,LARGE OBJECTS}'::text[])[
            strpos('rSfTnL', defaclobjtype::text)],
        concat('FOR ROLE ', defaclrole::regrole, ' IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace), '', defaclacl,
        CASE WHEN defaclnamespace <> 0 THEN 'c' WHEN defaclobjtype = 'S' THEN 's' ELSE defaclobjtype::text END, defaclrole
    FROM pg_default_acl
), deviation AS (
    SELECT guarded.*, grantee, privilege, grantable, is_granted, place
    FROM guarded, LATERAL (
        SELECT grantee, privilege, bool_or(is_grantable) AS grantable, bool_or(is_had) AS is_granted, min(place) AS place,
            bool_or(NOT is_had) AS is_default
        FROM (
            SELECT grantee, privilege_type AS privilege, is_grantable, true AS is_had, ordinality AS place
            FROM aclexplode(nullif(acl, '{}')) WITH ORDINALITY WHERE privilege_type <> 'MAINTAIN' OR @target >= 170000
            -- What was ALL before version 17 stays so.
            UNION ALL SELECT grantee, 'MAINTAIN', bool_and(is_grantable), true, max(ordinality) -- before 17
            FROM aclexplode(nullif(acl, '{}')) WITH ORDINALITY WHERE @target >= 170000 AND word ~ '^TABLE' -- before 17
                AND (grantee <> owner OR type = 'c') GROUP BY grantee HAVING count(DISTINCT privilege_type) = 7 -- before 17
            UNION ALL SELECT grantee, privilege_type, false, false, NULL FROM aclexplode(nullif(acldefault(type::"char", owner), '{}'))
            WHERE privilege_type <> 'MAINTAIN' OR @target >= 170000
            -- Versions differ in what everybody may do in the schema public, so it is always spelled out.
            UNION ALL SELECT 0, unnest('{USAGE,CREATE}'::text[]), false, false, NULL WHERE word = 'SCHEMA' AND name = 'public'
        ) AS either GROUP BY 1, 2) AS compared
    WHERE is_granted <> is_default OR is_granted AND grantee = 0 AND word = 'SCHEMA'
)
SELECT CASE WHEN is_default THEN 'default ' ELSE '' END || CASE WHEN is_granted THEN 'grant' ELSE 'revocation' END AS kind,
    CASE WHEN is_default THEN (SELECT 'pg_namespace'::regclass::oid FROM pg_default_acl d WHERE d.oid = id AND defaclnamespace <> 0) ELSE class END AS class,
    CASE WHEN is_default THEN (SELECT defaclnamespace FROM pg_default_acl d WHERE d.oid = id) ELSE id END AS id, sub,
    concat(CASE WHEN is_default THEN name || word END, privilege, ' ', role) AS detail, grantable::text AS definition,
    concat('of ', privilege, columns, ' on ', lower(word), ' ', name, CASE WHEN is_granted THEN ' to ' ELSE ' from ' END, role) AS name,
    CASE WHEN is_granted THEN granting ELSE revoking END AS make, CASE WHEN is_granted THEN revoking ELSE granting END AS unmake,
    id < 16384 AND grantee = 0 OR EXISTS (SELECT FROM pg_roles r WHERE rolsuper AND (r.oid = grantee AND is_granted OR is_default AND r.oid = owner)) AS optional
FROM deviation, LATERAL (SELECT class = 'pg_default_acl'::regclass AS is_default,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role) AS facts,
    LATERAL (SELECT CASE WHEN is_default THEN format('ALTER DEFAULT PRIVILEGES %s ', name) END AS start,
        concat(privilege, columns, ' ON ', word, CASE WHEN NOT is_default THEN ' ' || name END) AS what) AS parts,
    concat(start, 'GRANT ', what, ' TO ', role, CASE WHEN grantable THEN ' WITH GRANT OPTION' END) AS granting,
    concat(start, 'REVOKE ', what, ' FROM ', role, ' CASCADE') AS revoking
ORDER BY class, id, sub, place

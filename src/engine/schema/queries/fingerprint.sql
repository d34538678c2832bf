-- For each catalog that has rows of the user's, a sum that changes with them. Temporary objects,
-- TRUNCATE and VACUUM leave it alone, and so does a trigger that is turned off and on again.
WITH kept AS (
    SELECT oid AS id, concat_ws(' ', relname, relnamespace, relowner, relacl, reloptions, relpersistence,
        relrowsecurity, relforcerowsecurity, relreplident, reltablespace, reloftype, relispopulated,
        CASE relkind WHEN 'm' THEN xmin END) AS state, relkind
    FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't'
), temporary AS (
    SELECT oid AS id FROM pg_namespace WHERE nspname ~ '^pg_(toast_)?temp'
), seen(catalog, id, state) AS (
    SELECT 'pg_class', id, state FROM kept
    UNION ALL SELECT 'pg_attribute', attrelid, attnum || ' ' || xmin FROM pg_attribute
        WHERE attrelid >= 16384 AND attnum > 0 AND attrelid IN (SELECT id FROM kept)
    UNION ALL SELECT 'pg_attrdef', oid, xmin::text FROM pg_attrdef WHERE adrelid IN (SELECT id FROM kept)
    UNION ALL SELECT 'pg_index', indexrelid, xmin::text FROM pg_index WHERE indrelid IN (SELECT id FROM kept)
    UNION ALL SELECT 'pg_inherits', inhrelid, xmin::text FROM pg_inherits WHERE inhrelid IN (SELECT id FROM kept)
    UNION ALL SELECT 'pg_trigger', oid, t::text FROM pg_trigger t
        WHERE tgrelid IN (SELECT id FROM kept) AND (NOT tgisinternal OR tgconstraint = 0)
    UNION ALL SELECT 'pg_rewrite', oid, CASE rulename WHEN '_RETURN' THEN xmin::text ELSE r::text END
        FROM pg_rewrite r WHERE ev_class IN (SELECT id FROM kept)
    UNION ALL SELECT 'pg_policy', oid, xmin::text FROM pg_policy WHERE polrelid IN (SELECT id FROM kept)
    UNION ALL SELECT 'pg_foreign_table', ftrelid, xmin::text FROM pg_foreign_table
    UNION ALL SELECT 'sequences', id, concat_ws(' ', (SELECT min(refobjid::int8 * 2000 + refobjsubid)
            FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = id AND deptype = 'a')
            , (SELECT xmin FROM pg_sequence WHERE seqrelid = id) -- since 10
        ) FROM kept WHERE relkind = 'S'
    UNION ALL SELECT 'pg_constraint', oid, xmin::text FROM pg_constraint
        WHERE oid >= 16384 AND connamespace NOT IN (SELECT id FROM temporary)
    UNION ALL SELECT 'pg_type', oid, xmin::text FROM pg_type
        WHERE oid >= 16384 AND typnamespace NOT IN (SELECT id FROM temporary) AND typcategory <> 'A'
            AND typrelid NOT IN (SELECT id FROM kept WHERE relkind <> 'c')
            OR oid >= 16384 AND typtype = 'd' AND typnamespace NOT IN (SELECT id FROM temporary)
    UNION ALL SELECT 'pg_proc', oid, xmin::text FROM pg_proc
        WHERE oid >= 16384 AND pronamespace NOT IN (SELECT id FROM temporary)
    UNION ALL SELECT 'pg_namespace', oid, xmin::text FROM pg_namespace WHERE oid NOT IN (SELECT id FROM temporary)
    UNION ALL SELECT 'pg_description', objoid, objsubid || ' ' || xmin FROM pg_description
        WHERE (objoid >= 16384 OR objoid = 2200) AND classoid <> 'pg_largeobject'::regclass
    UNION ALL SELECT 'pg_description', objoid, xmin::text FROM pg_seclabel
    UNION ALL SELECT 'pg_enum', oid, xmin::text FROM pg_enum
    UNION ALL SELECT 'pg_extension', oid, xmin::text FROM pg_extension WHERE oid >= 16384
    UNION ALL SELECT 'pg_language', oid, xmin::text FROM pg_language WHERE oid >= 16384
    UNION ALL SELECT 'pg_collation', oid, xmin::text FROM pg_collation WHERE oid >= 16384
    UNION ALL SELECT 'pg_conversion', oid, xmin::text FROM pg_conversion WHERE oid >= 16384
    UNION ALL SELECT 'pg_operator', oid, xmin::text FROM pg_operator WHERE oid >= 16384
    UNION ALL SELECT 'pg_opclass', oid, xmin::text FROM pg_opclass WHERE oid >= 16384
    UNION ALL SELECT 'pg_opfamily', oid, xmin::text FROM pg_opfamily WHERE oid >= 16384
    UNION ALL SELECT 'pg_amop', oid, xmin::text FROM pg_amop WHERE oid >= 16384
    UNION ALL SELECT 'pg_amproc', oid, xmin::text FROM pg_amproc WHERE oid >= 16384
    UNION ALL SELECT 'pg_am', oid, xmin::text FROM pg_am WHERE oid >= 16384 -- since 9.6
    UNION ALL SELECT 'pg_cast', oid, xmin::text FROM pg_cast WHERE oid >= 16384
    UNION ALL SELECT 'pg_transform', oid, xmin::text FROM pg_transform
    UNION ALL SELECT 'pg_ts_parser', oid, xmin::text FROM pg_ts_parser WHERE oid >= 16384
    UNION ALL SELECT 'pg_ts_template', oid, xmin::text FROM pg_ts_template WHERE oid >= 16384
    UNION ALL SELECT 'pg_ts_dict', oid, xmin::text FROM pg_ts_dict WHERE oid >= 16384
    UNION ALL SELECT 'pg_ts_config', oid, xmin::text FROM pg_ts_config WHERE oid >= 16384
    UNION ALL SELECT 'pg_ts_config', mapcfg, xmin::text FROM pg_ts_config_map WHERE mapcfg >= 16384
    UNION ALL SELECT 'pg_foreign_data_wrapper', oid, xmin::text FROM pg_foreign_data_wrapper
    UNION ALL SELECT 'pg_foreign_server', oid, xmin::text FROM pg_foreign_server
    UNION ALL SELECT 'pg_user_mapping', umid, umoptions::text FROM pg_user_mappings
    UNION ALL SELECT 'pg_event_trigger', oid, xmin::text FROM pg_event_trigger
    UNION ALL SELECT 'pg_default_acl', oid, xmin::text FROM pg_default_acl
    UNION ALL SELECT 'pg_statistic_ext', oid, concat_ws(' ', stxname, stxnamespace, stxowner, -- since 10
        to_jsonb(s) ->> 'stxstattarget') FROM pg_statistic_ext s WHERE stxrelid IN (SELECT id FROM kept) -- since 10
    UNION ALL SELECT 'pg_publication', oid, xmin::text FROM pg_publication -- since 10
    UNION ALL SELECT 'pg_publication_rel', oid, xmin::text FROM pg_publication_rel -- since 10
    UNION ALL SELECT 'pg_publication_namespace', oid, xmin::text FROM pg_publication_namespace -- since 15
    UNION ALL SELECT 'pg_subscription', subowner, subname::text FROM pg_subscription -- since 10
        WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database()) -- since 10
    UNION ALL SELECT 'pg_db_role_setting', setrole, setting FROM pg_db_role_setting, unnest(setconfig) setting
        WHERE setdatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND setting !~ '^default_transaction_read_only='
    -- Roles are named in definitions, so a rename changes those.
    UNION ALL SELECT 'pg_roles', oid, rolname::text FROM pg_roles WHERE oid IN (SELECT refobjid FROM pg_shdepend
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND deptype = 'a')
)
SELECT catalog, sum(hashtext(concat(id, ' ', state))) FROM seen GROUP BY 1 ORDER BY 1

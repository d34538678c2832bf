"""Describing a schema from the catalogs, for a server that comes without pg_dump.

It sees less than pg_dump: every object by name, but the definitions only of the common kinds.
"""

ACL = "ARRAY(SELECT unnest(coalesce({}, acldefault({}, {})))::text ORDER BY 1)"

# By catalog: its column with the owner, what defines a row x, and its privileges. The server
# gives each column a pg_attver of its own.
CATALOGS = {
    "pg_class": (
        "relowner",
        """relkind, relpersistence, reloptions, relreplident, relrowsecurity, relforcerowsecurity,
        pg_get_viewdef(x.oid), pg_get_partkeydef(x.oid), pg_get_expr(relpartbound, x.oid),
        pg_get_indexdef(x.oid),
        (SELECT (indisvalid, indisclustered, indisreplident) FROM pg_index
            WHERE indexrelid = x.oid),
        (SELECT to_jsonb(s) - 'seqrelid' FROM pg_sequence s WHERE seqrelid = x.oid),
        ARRAY(SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = x.oid ORDER BY inhseqno),
        ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attcollation::regcollation,
                attnotnull, attidentity, attgenerated, attstorage, attcompression, attstattarget,
                ARRAY(SELECT o FROM unnest(attoptions) o WHERE o !~ '^pg_attver='), attacl,
                pg_get_expr(adbin, adrelid), col_description(x.oid, attnum))
            FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
            WHERE attrelid = x.oid AND attnum > 0 AND NOT attisdropped AND relkind !~* 'i'
            ORDER BY attislocal, attnum)""",
        ACL.format("relacl", "CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::\"char\"", "relowner"),
    ),
    "pg_type": (
        "typowner",
        """typtype, format_type(typbasetype, typtypmod), typnotnull, pg_get_expr(typdefaultbin, 0),
        ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = x.oid ORDER BY enumsortorder),
        (SELECT (rngsubtype::regtype, rngsubdiff) FROM pg_range WHERE rngtypid = x.oid)""",
        ACL.format("typacl", "'T'", "typowner"),
    ),
    "pg_proc": (
        "proowner",
        "CASE WHEN prokind <> 'a' THEN pg_get_functiondef(x.oid) END",
        ACL.format("proacl", "'f'", "proowner"),
    ),
    "pg_namespace": ("nspowner", "nspname", ACL.format("nspacl", "'n'", "nspowner")),
    "pg_constraint": ("0", "pg_get_constraintdef(x.oid)", "0"),
    "pg_trigger": ("0", "pg_get_triggerdef(x.oid), tgenabled", "0"),
    "pg_rewrite": ("0", "pg_get_ruledef(x.oid), ev_enabled", "0"),
    "pg_statistic_ext": ("stxowner", "pg_get_statisticsobjdef(x.oid), stxstattarget", "0"),
    "pg_policy": (
        "0",
        "polcmd, polpermissive, pg_get_expr(polqual, polrelid),"
        " pg_get_expr(polwithcheck, polrelid)",
        "0",
    ),
    "pg_publication": ("pubowner", "to_jsonb(x) - 'oid' - 'pubowner'", "0"),
    "pg_publication_rel": ("0", "prexcept, pg_get_expr(prqual, prrelid)", "0"),
    "pg_foreign_data_wrapper": ("fdwowner", "fdwconnection::regproc, fdwoptions", "0"),
}

# Not the parts that the server makes and names by itself, nor an extension's or walcap's objects.
OBJECTS = """
    SELECT class::regclass::text, id, type || ' ' || identity,
        (SELECT description FROM pg_description WHERE (classoid, objoid, objsubid) = (class, id, 0))
    FROM (SELECT classid, objid FROM pg_depend
        UNION SELECT classid, objid FROM pg_shdepend
            WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
        UNION SELECT tableoid, oid FROM pg_namespace
        UNION SELECT tableoid, oid FROM pg_publication
        UNION SELECT tableoid, oid FROM pg_foreign_data_wrapper) AS objects (class, id),
        pg_identify_object(class, id, 0)
    WHERE id >= 16384 AND identity !~ 'bus_push_|pg_toast|pg_temp' AND type <> 'large object'
        AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, objsubid) = (class, id, 0)
            AND (deptype = 'e' OR deptype = 'i' AND class <> 'pg_class'::regclass))
"""


def list_objects(db, owners=True):
    """A sorted line for each object."""
    with db.connect() as session:
        session.sql("SET search_path = ''")
        objects = session.rows(OBJECTS)
        details = {}
        for catalog, (owner, definition, privileges) in CATALOGS.items():
            rights = f", {owner}::regrole, {privileges}" * owners
            query = f"SELECT x.oid, ROW({definition}{rights})::text FROM {catalog} x"
            details[catalog] = dict(session.rows(f"{query} WHERE x.oid >= 16384"))
    return sorted(
        f"{name} {details.get(catalog, {}).get(oid, '')} {comment or ''}"
        for catalog, oid, name, comment in objects
    )

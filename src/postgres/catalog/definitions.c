/* The catalogs that walcap follows, and the columns that it keeps of each. */
#include "internal.h"

/* clang-format off */
const struct catalog_definition catalog_definitions[CATALOGS] = {
    [PG_CLASS] = {1259, "pg_class", .name = "relname", .numbers = {
        [ROW_OID] = {"oid"}, [ROW_NAMESPACE] = {"relnamespace"},
        [CLASS_FILENODE] = {"relfilenode"}, [CLASS_TABLESPACE] = {"reltablespace"},
        [CLASS_KIND] = {"relkind"}, [CLASS_PERSISTENCE] = {"relpersistence"},
        [CLASS_IDENTITY] = {"relreplident"}, [CLASS_REWRITE] = {"relrewrite", 110000},
        [CLASS_ACCESS_METHOD] = {"relam"}}},
    [PG_ATTRIBUTE] = {1249, "pg_attribute", .name = "attname", .value = {"attmissingval", 110000},
        .numbers = {
        [ROW_OID] = {"attrelid"}, [ROW_PART] = {"attnum"}, [ATTRIBUTE_TYPE] = {"atttypid"},
        [ATTRIBUTE_TYPMOD] = {"atttypmod"}, [ATTRIBUTE_LEN] = {"attlen"},
        [ATTRIBUTE_ALIGN] = {"attalign"}, [ATTRIBUTE_NOT_NULL] = {"attnotnull"},
        [ATTRIBUTE_DROPPED] = {"attisdropped"}, [ATTRIBUTE_GENERATED] = {"attgenerated", 120000},
        [ATTRIBUTE_MISSING] = {"atthasmissing", 110000}, [ATTRIBUTE_COLLATION] = {"attcollation"}}},
    [PG_TYPE] = {1247, "pg_type", .name = "typname", .numbers = {
        [ROW_OID] = {"oid"}, [ROW_NAMESPACE] = {"typnamespace"}, [TYPE_LEN] = {"typlen"},
        [TYPE_ALIGN] = {"typalign"}, [TYPE_KIND] = {"typtype"}, [TYPE_DELIMITER] = {"typdelim"},
        [TYPE_STORAGE] = {"typstorage"}, [TYPE_ELEMENT] = {"typelem"},
        [TYPE_RELATION] = {"typrelid"}, [TYPE_BASE] = {"typbasetype"},
        [TYPE_OUTPUT] = {"typoutput"}, [TYPE_TYPMOD] = {"typtypmod"},
        [TYPE_NOT_NULL] = {"typnotnull"}}},
    [PG_NAMESPACE] = {2615, "pg_namespace", .name = "nspname", .numbers = {{"oid"}}},
    [PG_ENUM] = {3501, "pg_enum", .name = "enumlabel", .numbers = {
        [ROW_OID] = {"enumtypid"}, [ROW_PART] = {"oid"}, [ENUM_ORDER] = {"enumsortorder"}}},
    [PG_INDEX] = {2610, "pg_index", .list = "indkey", .numbers = {
        [ROW_OID] = {"indrelid"}, [ROW_PART] = {"indexrelid"}, [INDEX_PRIMARY] = {"indisprimary"},
        [INDEX_IDENTITY] = {"indisreplident"}, [INDEX_IMMEDIATE] = {"indimmediate"},
        [INDEX_VALID] = {"indisvalid"}, [INDEX_KEY_COUNT] = {"indnkeyatts", 110000},
        [INDEX_UNIQUE] = {"indisunique"},
        [INDEX_WHOLE] = {"indpred", .is_null_test = true}}},
    [PG_RANGE] = {3541, "pg_range", .numbers = {
        [ROW_OID] = {"rngtypid"}, [RANGE_SUBTYPE] = {"rngsubtype"},
        [RANGE_MULTIRANGE] = {"rngmultitypid", 140000}}},
    [PG_INHERITS] = {2611, "pg_inherits", .numbers = {{"inhrelid"}, {"inhparent"}}},
    [PG_PROC] = {1255, "pg_proc", .name = "proname", .list = "proargtypes", .value = {"prosrc"},
        .numbers = {
        [ROW_OID] = {"oid"}, [ROW_NAMESPACE] = {"pronamespace"}, [PROC_LANGUAGE] = {"prolang"}}},
    [PG_OPERATOR] = {2617, "pg_operator", .name = "oprname", .numbers = {
        [ROW_OID] = {"oid"}, [ROW_NAMESPACE] = {"oprnamespace"}, [OPERATOR_LEFT] = {"oprleft"},
        [OPERATOR_RIGHT] = {"oprright"}}},
    [PG_TS_CONFIG] = {3602, "pg_ts_config", .name = "cfgname", .numbers = {
        [ROW_OID] = {"oid"}, [ROW_NAMESPACE] = {"cfgnamespace"}}},
    [PG_TS_DICT] = {3600, "pg_ts_dict", .name = "dictname", .numbers = {
        [ROW_OID] = {"oid"}, [ROW_NAMESPACE] = {"dictnamespace"}}},
    [PG_COLLATION] = {3456, "pg_collation", .name = "collname", .numbers = {
        [ROW_OID] = {"oid"}, [ROW_NAMESPACE] = {"collnamespace"},
        [COLLATION_ENCODING] = {"collencoding"},
        [COLLATION_NONDETERMINISTIC] = {"collisdeterministic", 120000, .is_negated = true}}},
    /* Read through pg_roles, since only a superuser may read pg_authid. */
    [PG_AUTHID] = {1260, "pg_roles", .name = "rolname", .numbers = {{"oid"}}},
    [PG_ATTRDEF] = {2604, "pg_attrdef", .value = {"adbin"}, .numbers = {{"adrelid"}, {"adnum"}}},
    [PG_DATABASE] = {1262, "pg_database", .name = "datname", .numbers = {{"oid"}}},
};
/* clang-format on */

/* Only regdatabase needs pg_database, and older versions' stored catalogs lack it. */
enum catalog_id
catalogs_followed(const struct wf_version *version)
{
    return version->number >= 190000 ? CATALOGS : PG_DATABASE;
}

bool
catalog_is_shared(enum catalog_id id)
{
    return id == PG_AUTHID || id == PG_DATABASE;
}

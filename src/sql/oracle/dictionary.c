/* It reads the DBA_ views, since the ALL_ ones would silently lack a table without a grant. */
#include "dictionary.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/text.h"
#include "postgres/pg.h"

enum { LOGMINER_NAME_BYTES = 30, BLOCK_BYTES = 8192 };

static char *
in_case(const char *name, bool is_upper)
{
    char *text = wc_strdup(name);
    for (char *at = text; *at; at++)
        if (*at >= (is_upper ? 'a' : 'A') && *at <= (is_upper ? 'z' : 'Z'))
            *at ^= 'a' - 'A';
    return text;
}

static char *
folded(const char *name)
{
    return strpbrk(name, "abcdefghijklmnopqrstuvwxyz") ? wc_strdup(name) : in_case(name, false);
}

enum wc_status
ora_connect_tables(const struct settings *settings, struct ora **out, struct wc_error *err)
{
    const char *pdb = settings->oracle.pdb;
    return ora_connect(pdb ? "source-pdb-conn" : "source", pdb ? pdb : settings->source,
                       settings->timeout_ms, out, err);
}

/* MOLT's fetch and verify name the schema by --schema-filter. */
static const char *
wanted_schema(const struct settings *settings, const char *user)
{
    const char *filter = settings->copy.schema_filter;
    if (settings->oracle.schema)
        return settings->oracle.schema;
    return filter && *filter && !strpbrk(filter, "^$.*+?()[]{}|\\") ? filter : user;
}

static enum wc_status
find_owner(struct ora_schema *schema, const char *wanted, struct wc_error *err)
{
    struct string_list found = {0};
    char *upper = in_case(wanted, true);
    enum wc_status status =
        ora_list(schema->ora, "SELECT USERNAME FROM ALL_USERS WHERE USERNAME IN (:1, :2)",
                 PG_PARAMS(wanted, upper), 1, &found, err);
    if (status == WC_OK && found.count == 0)
        status = wc_fail(err, WC_FAILED,
                         "the source has no schema %s; give the tables' owner as --source-schema, "
                         "and a pluggable database as --source-pdb-conn",
                         wanted);
    if (status == WC_OK) {
        schema->owner = wc_strdup(string_list_has(&found, wanted) ? wanted : upper);
        schema->name = folded(schema->owner);
    }
    string_list_free(&found);
    free(upper);
    return status;
}

enum wc_status
ora_schema_open(const struct settings *settings, struct ora_schema *out, struct wc_error *err)
{
    struct string_list user = {0};
    *out = (struct ora_schema){0};
    WC_TRY(ora_connect_tables(settings, &out->ora, err));
    enum wc_status status = ora_list(out->ora, "SELECT USER FROM DUAL", NULL, 1, &user, err);
    out->user = wc_strdup(user.count > 0 ? user.items[0] : "");
    string_list_free(&user);
    WC_TRY(status);
    return find_owner(out, wanted_schema(settings, out->user), err);
}

void
ora_schema_close(struct ora_schema *schema)
{
    ora_close(schema->ora);
    free(schema->user);
    free(schema->owner);
    free(schema->name);
    *schema = (struct ora_schema){0};
}

static struct ora_entry *
find_stored(const struct ora_dictionary *dictionary, const char *stored_name)
{
    struct ora_entry *entry;
    HASH_FIND_STR(dictionary->entries, stored_name, entry);
    return entry;
}

char *
ora_dictionary_name(const struct ora_dictionary *dictionary, const char *stored_name)
{
    char *name = folded(stored_name);
    if (find_stored(dictionary, name))
        text_replace(&name, stored_name);
    return name;
}

struct ora_entry *
ora_dictionary_find(const struct ora_dictionary *dictionary, const char *name)
{
    char *upper = in_case(name, true);
    struct ora_entry *entry = find_stored(dictionary, name);
    entry = entry ? entry : find_stored(dictionary, upper);
    free(upper);
    return entry && strcmp(entry->name, name) == 0 ? entry : NULL;
}

struct reading {
    struct ora_dictionary *dictionary;
    const struct ora_schema *schema;
    struct ora_entry *only;
    struct ora_entry *keyed; /* whose key is being gathered */
    struct string_list key;
    const char *exemption; /* the privilege that lifts the policies which are being read */
};

/* The query has the owner as :1, and is narrowed by the column of the table's name. */
static enum wc_status
ask(struct reading *self, const char *select, const char *table_column, const char *order,
    size_t width, db_row_fn take, struct wc_error *err)
{
    const struct ora_schema *schema = self->schema;
    char *sql = self->only ? wc_format("%s AND %s = :2%s", select, table_column, order)
                           : wc_format("%s%s", select, order);
    const char *params[] = {schema->owner, self->only ? self->only->stored_name : NULL, NULL};
    enum wc_status status =
        ora_query(schema->ora, &(struct ora_query){sql, params, width, NULL, take, self}, err);
    free(sql);
    if (status != WC_OK && ora_is_denied(schema->ora))
        return wc_remedy(err,
                         "to let walcap read the dictionary, run: GRANT SELECT_CATALOG_ROLE TO %s",
                         schema->user);
    return status;
}

static bool
is(const struct wf_datum *field, const char *text)
{
    return strcmp(field_text(field), text) == 0;
}

/* Oracle makes these in a user's schema, mostly for the length of a job, and not fit to be mined.
 */
static bool
is_oracles_own(const char *name)
{
    static const char *const patterns[] = {
        "MLOG$_*",
        "RUPD$_*",         /* the logs of materialized views */
        "CMP[1-4]$[0-9]*", /* the nightly segment advisor's */
        "SYS_JOURNAL_[0-9]*",
        "SYS_RMTAB$$_*", /* of an index or a table that is rebuilt online */
        "SYS_EXPORT_*_[0-9][0-9]",
        "SYS_IMPORT_*_[0-9][0-9]", /* Data Pump's */
        "MDR[ST]_*$",
        "MDXT_*$", /* of spatial indexes */
    };
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

static enum wc_status
take_table(void *context, const struct wf_datum *row, struct wc_error *err)
{
    enum { NAME, PARTITIONED, IOT_TYPE, MOVEMENT, ROWS, BLOCKS };
    (void)err;
    const struct reading *self = context;
    const char *name = field_text(&row[NAME]);
    if (is_oracles_own(name))
        return WC_OK;
    struct ora_entry *entry = wc_alloc(sizeof *entry);
    entry->stored_name = wc_strdup(name);
    entry->is_heap = is(&row[PARTITIONED], "NO") && row[IOT_TYPE].form == WF_NULL;
    entry->moves_rows = row[IOT_TYPE].form != WF_NULL ||
                        (is(&row[PARTITIONED], "YES") && is(&row[MOVEMENT], "ENABLED"));
    entry->rows = ora_number(&row[ROWS]);
    entry->bytes = (ora_number(&row[BLOCKS]) + 1) * BLOCK_BYTES; /* statistics may be old */
    HASH_ADD_KEYPTR(hh, self->dictionary->entries, entry->stored_name, strlen(name), entry);
    return WC_OK;
}

enum wc_status
ora_dictionary_list(struct ora_dictionary *dictionary, const struct ora_schema *schema,
                    struct wc_error *err)
{
    enum wc_status status = ask(
        &(struct reading){dictionary, .schema = schema},
        "SELECT TABLE_NAME, PARTITIONED, IOT_TYPE, ROW_MOVEMENT, NUM_ROWS, BLOCKS FROM DBA_TABLES"
        " WHERE OWNER = :1 AND TEMPORARY = 'N' AND SECONDARY = 'N' AND NESTED = 'NO'"
        " AND DROPPED = 'NO' AND EXTERNAL = 'NO' AND (IOT_TYPE IS NULL OR IOT_TYPE = 'IOT')",
        NULL, " ORDER BY TABLE_NAME", 6, take_table, err);
    for (struct ora_entry *entry = dictionary->entries; entry; entry = entry->hh.next)
        entry->name = ora_dictionary_name(dictionary, entry->stored_name);
    return status;
}

static int32_t
number_or_unset(const struct wf_datum *field)
{
    return field->form == WF_NULL ? ORACLE_UNSET : (int32_t)strtol(field_text(field), NULL, 10);
}

static void
note_failure(struct ora_entry *entry, const struct wc_error *why)
{
    if (!entry->failure)
        entry->failure = memcpy(wc_alloc(sizeof *why), why, sizeof *why);
}

enum column_field {
    COLUMN_TABLE,
    COLUMN_NAME,
    COLUMN_TYPE,
    COLUMN_BYTES,
    COLUMN_CHARACTERS,
    COLUMN_PRECISION,
    COLUMN_SCALE,
    COLUMN_NUMBER,
    COLUMN_NULLABLE,
    COLUMN_VIRTUAL,
    COLUMN_OF_USER,
    COLUMN_HIDDEN,
    COLUMN_FIELDS,
};

static void
note_doubts(struct ora_entry *entry, const struct wf_datum *row)
{
    const char *name = field_text(&row[COLUMN_NAME]);
    if (!entry->long_name && is(&row[COLUMN_OF_USER], "YES") && strlen(name) > LOGMINER_NAME_BYTES)
        entry->long_name = wc_strdup(name);
    /* The dictionary shows a period of temporal validity only as such a column. */
    if (!entry->doubt && is(&row[COLUMN_HIDDEN], "YES") && is(&row[COLUMN_VIRTUAL], "YES") &&
        !has_prefix(name, "SYS_"))
        entry->doubt = wc_format("%s, which may be a period of temporal validity", name);
}

static enum wc_status
take_column(void *context, const struct wf_datum *row, struct wc_error *err)
{
    const struct reading *self = context;
    struct ora_entry *entry = find_stored(self->dictionary, field_text(&row[COLUMN_TABLE]));
    if (!entry)
        return WC_OK;
    const struct oracle_column_facts facts = {
        .name = field_text(&row[COLUMN_NAME]),
        .data_type = field_text(&row[COLUMN_TYPE]),
        .data_length = number_or_unset(&row[COLUMN_BYTES]),
        .char_length = number_or_unset(&row[COLUMN_CHARACTERS]),
        .precision = number_or_unset(&row[COLUMN_PRECISION]),
        .scale = number_or_unset(&row[COLUMN_SCALE]),
        .number = (uint16_t)ora_number(&row[COLUMN_NUMBER]),
        .not_null = is(&row[COLUMN_NULLABLE], "N"),
        .is_virtual = is(&row[COLUMN_VIRTUAL], "YES") || is(&row[COLUMN_OF_USER], "NO"),
    };
    if (oracle_table_add(entry->table, &facts, err) != WC_OK)
        note_failure(entry, err);
    if (facts.data_type[0] == 'N' && strcmp(facts.data_type, "NUMBER") != 0)
        string_list_add(&entry->national, facts.name);
    note_doubts(entry, row);
    return WC_OK;
}

static void
set_key(struct ora_entry *entry, struct string_list *key)
{
    struct wc_error why;
    if (entry && !entry->failure && oracle_table_set_key(entry->table, key, &why) != WC_OK)
        note_failure(entry, &why);
    string_list_free(key);
}

static enum wc_status
take_key_column(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct reading *self = context;
    struct ora_entry *entry = find_stored(self->dictionary, field_text(&row[0]));
    if (entry != self->keyed)
        set_key(self->keyed, &self->key);
    self->keyed = entry;
    string_list_add(&self->key, field_text(&row[1]));
    return WC_OK;
}

static enum wc_status
take_object(void *context, const struct wf_datum *row, struct wc_error *err)
{
    enum { NAME, TYPE, OBJECT, SEGMENT };
    (void)err;
    const struct reading *self = context;
    struct ora_entry *entry = find_stored(self->dictionary, field_text(&row[NAME]));
    if (entry && is(&row[TYPE], "TABLE"))
        entry->object = ora_number(&row[OBJECT]);
    if (entry)
        entry->storage += ora_number(&row[SEGMENT]);
    return WC_OK;
}

static enum wc_status
take_log_group(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    const struct reading *self = context;
    struct ora_entry *entry = find_stored(self->dictionary, field_text(&row[0]));
    if (entry && is(&row[1], "ALL COLUMN LOGGING"))
        entry->logging = LOGS_ALL;
    else if (entry && is(&row[1], "PRIMARY KEY LOGGING"))
        entry->logging = WC_MAX(entry->logging, LOGS_KEY);
    return WC_OK;
}

static enum wc_status
take_unique(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    const struct reading *self = context;
    struct ora_entry *entry = find_stored(self->dictionary, field_text(&row[0]));
    if (entry)
        entry->has_unique = true;
    return WC_OK;
}

static enum wc_status
take_policy(void *context, const struct wf_datum *row, struct wc_error *err)
{
    const struct reading *self = context;
    struct ora_entry *entry = find_stored(self->dictionary, field_text(&row[0]));
    if (!entry)
        return WC_OK;
    wc_fail(err, WC_FAILED,
            "table %s.%s: the policy %s may hide rows or values from a copy; run: GRANT %s TO %s",
            self->schema->name, entry->name, field_text(&row[1]), self->exemption,
            self->schema->user);
    note_failure(entry, err);
    return WC_OK;
}

/* A query obeys these without a word, and the log does not. */
static enum wc_status
read_policies(struct reading *self, const char *exemption, const char *select, struct wc_error *err)
{
    struct string_list held = {0};
    enum wc_status status =
        ora_list(self->schema->ora, "SELECT 1 FROM SESSION_PRIVS WHERE PRIVILEGE = :1",
                 PG_PARAMS(exemption), 1, &held, err);
    self->exemption = exemption;
    if (status == WC_OK && held.count == 0)
        status = ask(self, select, "OBJECT_NAME", "", 2, take_policy, err);
    string_list_free(&held);
    return status;
}

static enum wc_status
read_definitions(struct reading *self, struct wc_error *err)
{
    WC_TRY(ask(self,
               "SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, DATA_LENGTH, CHAR_LENGTH,"
               " DATA_PRECISION, DATA_SCALE, INTERNAL_COLUMN_ID, NULLABLE, VIRTUAL_COLUMN,"
               " USER_GENERATED, HIDDEN_COLUMN FROM DBA_TAB_COLS WHERE OWNER = :1",
               "TABLE_NAME", " ORDER BY TABLE_NAME, INTERNAL_COLUMN_ID", COLUMN_FIELDS, take_column,
               err));
    /* A key that is deferrable or not validated may have twins, so it cannot find a row. */
    enum wc_status status =
        ask(self,
            "SELECT K.TABLE_NAME, C.COLUMN_NAME FROM DBA_CONSTRAINTS K, DBA_CONS_COLUMNS C"
            " WHERE K.OWNER = :1 AND K.CONSTRAINT_TYPE = 'P' AND K.STATUS = 'ENABLED'"
            " AND K.DEFERRABLE = 'NOT DEFERRABLE' AND K.VALIDATED = 'VALIDATED'"
            " AND C.OWNER = K.OWNER AND C.CONSTRAINT_NAME = K.CONSTRAINT_NAME",
            "K.TABLE_NAME", " ORDER BY K.TABLE_NAME, C.POSITION", 2, take_key_column, err);
    set_key(self->keyed, &self->key);
    WC_TRY(status);
    WC_TRY(ask(self,
               "SELECT OBJECT_NAME, OBJECT_TYPE, OBJECT_ID, DATA_OBJECT_ID FROM DBA_OBJECTS"
               " WHERE OWNER = :1"
               " AND OBJECT_TYPE IN ('TABLE', 'TABLE PARTITION', 'TABLE SUBPARTITION')",
               "OBJECT_NAME", "", 4, take_object, err));
    WC_TRY(ask(
        self, "SELECT TABLE_NAME FROM DBA_INDEXES WHERE TABLE_OWNER = :1 AND UNIQUENESS = 'UNIQUE'",
        "TABLE_NAME", "", 1, take_unique, err));
    WC_TRY(ask(self,
               "SELECT TABLE_NAME FROM DBA_CONSTRAINTS WHERE OWNER = :1"
               " AND CONSTRAINT_TYPE IN ('P', 'U')",
               "TABLE_NAME", "", 1, take_unique, err));
    WC_TRY(read_policies(self, "EXEMPT ACCESS POLICY",
                         "SELECT OBJECT_NAME, POLICY_NAME FROM DBA_POLICIES"
                         " WHERE OBJECT_OWNER = :1 AND SEL = 'YES' AND ENABLE = 'YES'",
                         err));
    WC_TRY(read_policies(self, "EXEMPT REDACTION POLICY",
                         "SELECT OBJECT_NAME, POLICY_NAME FROM REDACTION_POLICIES"
                         " WHERE OBJECT_OWNER = :1 AND ENABLE = 'YES'",
                         err));
    return ask(self, "SELECT TABLE_NAME, LOG_GROUP_TYPE FROM DBA_LOG_GROUPS WHERE OWNER = :1",
               "TABLE_NAME", "", 2, take_log_group, err);
}

static void
finish(struct ora_entry *entry, const struct ora_schema *schema)
{
    struct table_def *def = entry->table->def;
    if (def->primary_count == 0)
        set_key(entry, &(struct string_list){0});
    if (strlen(entry->stored_name) > LOGMINER_NAME_BYTES)
        text_replace(&entry->long_name, entry->stored_name);
    text_replace(&def->schema, schema->name);
    text_replace(&def->name, entry->name);
    for (size_t i = 0; i < def->column_count; i++) {
        char *name = folded(def->columns[i].name);
        if (table_def_find(def, name) < 0)
            text_replace(&def->columns[i].name, name);
        free(name);
    }
}

enum wc_status
ora_dictionary_describe(struct ora_dictionary *dictionary, const struct ora_schema *schema,
                        struct ora_entry *only, struct wc_error *err)
{
    struct ora_entry *first = only ? only : dictionary->entries;
    for (struct ora_entry *entry = first; entry; entry = only ? NULL : entry->hh.next)
        entry->table = oracle_table_new(schema->owner, entry->stored_name);
    WC_TRY(read_definitions(&(struct reading){dictionary, schema, .only = only}, err));
    for (struct ora_entry *entry = first; entry; entry = only ? NULL : entry->hh.next)
        finish(entry, schema);
    return WC_OK;
}

void
ora_dictionary_free(struct ora_dictionary *dictionary)
{
    struct ora_entry *entry = dictionary->entries;
    HASH_CLEAR(hh, dictionary->entries);
    for (struct ora_entry *next; entry; entry = next) {
        next = entry->hh.next;
        oracle_table_free(entry->table);
        string_list_free(&entry->national);
        free(entry->stored_name);
        free(entry->name);
        free(entry->failure);
        free(entry->long_name);
        free(entry->doubt);
        free(entry);
    }
}

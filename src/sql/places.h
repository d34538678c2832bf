/*
 * Where a source's table is on a target. --rename gives it its schema and name. Then
 * --target-schema, or an engine without schemas, puts it in the one schema that there is.
 */
#ifndef WALCAP_SQL_PLACES_H
#define WALCAP_SQL_PLACES_H

#include "dialect.h"

struct db;
struct rules;

/* The name is as db_describe takes it: an alias is yet to be looked up. See names.h. */
struct place {
    const char *schema;
    const char *name;
};

/* The texts are the given ones, or last as long as db. */
struct place db_place_for(const struct db *db, const char *schema, const char *name);

/* The same under other rules than the connection's. */
struct place db_place_under(const struct db *db, const struct rules *rules, const char *schema,
                            const char *name);

/*
 * Turns a place into the source's name that goes there, taking the schema home where the place does
 * not tell. False, with the place unchanged, if no name would.
 */
bool db_find_origin(const struct db *db, const char *home, struct place *place);

/* The schema that all tables go to; NULL where each has its own. Lent. */
const char *db_only_schema(const struct db *db);

/* Has the connection go by these rules, which it borrows, in place of those of its settings. */
void db_rename_by(struct db *db, const struct rules *rules);

/* db_describe, for the target's table that a source's goes to. */
WC_MUST_CHECK enum wc_status db_describe_for(struct db *db, const char *schema, const char *name,
                                             struct table_def **out, struct wc_error *err);

bool places_equal(const struct dialect *dialect, struct place a, struct place b);

/* Refuses a name that --rename gives the table or its parents, and that the engine cannot take. */
WC_MUST_CHECK enum wc_status place_check(const struct dialect *dialect,
                                         const struct settings *settings,
                                         const struct table_def *table, struct wc_error *err);

/*
 * The name of an index, a key or a sequence whose table --rename calls otherwise. It has the new
 * name in it, since the tables of two sources may have parts of one name. The caller frees it.
 */
char *part_name_for(const char *part, const char *table, const char *new_table);

/* For db_open and db_close. */
struct kept_names *kept_names_new(void);
void kept_names_free(struct kept_names *names);

#endif

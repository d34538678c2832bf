#include "jwt_tables.h"

#include "staging_sql.h"

enum wc_status
jwt_tables_create(struct staging *staging, struct wc_error *err)
{
    const struct dialect *dialect = staging->dialect;
    WC_TRY(staging_create(staging, JWT_KEYS_TABLE,
                          wc_format("name %s NOT NULL PRIMARY KEY, public_key %s NOT NULL",
                                    dialect->key_text_type, dialect->long_text_type),
                          err));
    return staging_create(staging, JWT_REVOKED_TABLE,
                          wc_format("id %s NOT NULL PRIMARY KEY", dialect->key_text_type), err);
}

enum wc_status
jwt_tables_read(struct staging *staging, db_row_fn take_key, void *context,
                struct string_list *revoked, struct wc_error *err)
{
    WC_TRY(staging_connect(staging, err));
    staging_statement(staging, "SELECT name, public_key FROM", JWT_KEYS_TABLE);
    WC_TRY(staging_query(staging, take_key, context, err));
    staging_statement(staging, "SELECT id FROM", JWT_REVOKED_TABLE);
    return staging_list(staging, revoked, err);
}

/*
 * What statements do to the foreign keys of one database, as edits that can be made and undone.
 * A table of another database is named "DATABASE.TABLE ": no real name ends with a space.
 */
#ifndef WALCAP_SOURCE_MYSQL_KEY_EDITS_H
#define WALCAP_SOURCE_MYSQL_KEY_EDITS_H

#include "model/cascade.h"
#include "statement.h"

enum key_edit_kind {
    EDIT_ADD_KEY,
    EDIT_DROP_KEY,
    EDIT_CREATE_TABLE,
    EDIT_DROP_TABLE,
    EDIT_RENAME_TABLE,
    EDIT_RENAME_COLUMN,
};

struct key_edit {
    enum key_edit_kind kind;
    bool is_conditional;    /* it may have done nothing */
    uint64_t lsn;           /* of its transaction; the caller's */
    struct foreign_key key; /* its table is the edit's, and its name that of a column to rename */
    char *new_name;
};

/* All zeros is an empty list. */
struct key_edits {
    struct key_edit *at;
    size_t count;
};

/* Appends the edits of a statement whose lexer is at its start, and stays there. */
void key_edits_read(const struct statement *statement, const char *database, struct key_edits *out);
void key_edits_free(struct key_edits *edits);

void key_edit_make(const struct key_edit *edit, struct foreign_keys *keys);

/*
 * A statement does not tell what it dropped. So this leaves a key without a parent for a dropped
 * key, and one without a name either for all those of a dropped table.
 */
void key_edit_undo(const struct key_edit *edit, struct foreign_keys *keys);

/* NULL if there is none. */
struct foreign_key *key_named(const struct foreign_keys *keys, const char *table, const char *name);
void keys_drop_table(struct foreign_keys *keys, const char *table);

static inline bool
is_elsewhere(const char *table)
{
    return table[0] && table[strlen(table) - 1] == ' ';
}

#endif

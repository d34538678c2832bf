/* Makes the records of changes to small tables of digits. */
#ifndef TESTS_APPLY_CHANGES_H
#define TESTS_APPLY_CHANGES_H

#include <stdlib.h>

#include "../../../unit.h"
#include "destination/sql/apply.h"
#include "destination/sql/record.h"
#include "model/table.h"

enum { WIDTH = 3 };

/* A character for each column: a digit, 'n' for NULL, or '-' for a value that is not given. */
struct digits {
    char at[WIDTH + 1];
};

/* Its key is the first column, or else the whole row. */
static inline struct table *
digits_table(const char *name, bool keyed)
{
    static const char *const names[WIDTH] = {"id", "a", "b"};
    struct table_def *def = wc_alloc(sizeof *def);
    def->schema = wc_strdup("public");
    def->name = wc_strdup(name);
    def->column_count = WIDTH;
    def->columns = wc_alloc(WIDTH * sizeof *def->columns);
    def->key_count = keyed ? 1 : WIDTH;
    def->key = wc_alloc(WIDTH * sizeof *def->key);
    def->key_is_unique = keyed;
    for (size_t i = 0; i < WIDTH; i++) {
        def->columns[i] = (struct column_def){.name = wc_strdup(names[i]), .number = i + 1};
        column_def_set_type(&def->columns[i], "integer");
        def->key[i] = (uint16_t)i;
    }
    struct table *table =
        format_prepare(&(struct format_choice){.format = &apply_format}, table_from_def(def));
    table_def_free(def);
    return table;
}

static inline void
put_change(struct change change, struct wc_buf *out)
{
    struct wc_error err = {0};
    struct encoder encoder = {.choice.format = &apply_format, .printer.err = &err};
    if (apply_format.put(&encoder, &change, out) != WC_OK)
        ck_abort_msg("%s", err.message);
    encoder_release(&encoder);
}

/* An insert has no row before, and a delete none after. */
static inline void
put_digits(const struct table *table, const char *before, const char *after, unsigned flags,
           struct wc_buf *out)
{
    const struct shape *shape = &table->shape;
    const char *texts[] = {before, after};
    struct wf_datum rows[2][WIDTH];
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; texts[side] && i < WIDTH; i++) {
            const char *digit = &texts[side][i];
            if (side == 0 && i >= shape->def.key_count)
                digit = "n";
            rows[side][i] = (struct wf_datum){{(const uint8_t *)digit, 1},
                                              *digit == 'n'   ? WF_NULL
                                              : *digit == '-' ? WF_EXTERNAL
                                                              : WF_TEXT};
        }
    }
    put_change((struct change){.op = !before ? CHANGE_INSERT
                                     : after ? CHANGE_UPDATE
                                             : CHANGE_DELETE,
                               .flags = flags,
                               .shapes = &shape,
                               .shape_count = 1,
                               .old_row = before ? rows[0] : NULL,
                               .new_row = after ? rows[1] : NULL},
               out);
}

#endif

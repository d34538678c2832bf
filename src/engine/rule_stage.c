#include "rule_stage.h"

#include <string.h>

#include "config/remedy.h"

void
rule_stage_release(struct rule_stage *stage)
{
    ruler_release(&stage->ruler);
    wc_buf_free(&stage->shapes);
    wc_buf_free(&stage->completed);
}

/* An update without rows makes a SQL target resync the table. For a stream its source must. */
static enum wc_status
ask_for_resync(struct rule_stage *stage, struct encoder *encoder, struct change change,
               const char *why, struct wc_buf *out)
{
    const struct format *format = encoder->choice.format;
    if (!format->finds_by_key) {
        stage->outcome.reload_oid = encoder->choice.can_reload ? change.shapes[0]->def.oid : 0;
        wc_fail(encoder->printer.err, WC_FAILED, "%s", why);
        return remedy_recopy(encoder->printer.err, "to deliver its rows anew",
                             change.shapes[0]->pattern);
    }
    change.op = CHANGE_UPDATE;
    change.flags = 0;
    change.shape_count = 1;
    change.old_row = change.new_row = NULL;
    return format->put(encoder, &change, out);
}

static enum wc_status
put_schema(struct rule_stage *stage, struct encoder *encoder, const struct change *given,
           struct change change, struct wc_buf *out)
{
    const struct format *format = encoder->choice.format;
    const struct shape *before = given->shapes[0], *after = given->shapes[1];
    bool is_altered = before && after && !(change.flags & (CHANGE_JOINS | CHANGE_LEAVES));
    bool voids = is_altered && !(change.flags & CHANGE_RELOAD) &&
                 ruling_voids_rows(before->ruling, &before->def, after->ruling, &after->def);
    bool is_hidden = is_altered && !format->replicates_schema && !encoder->choice.as_messages &&
                     !shapes_equal(before, after) &&
                     shapes_equal(change.shapes[0], change.shapes[1]);

    /* The rows need not fit the new types. */
    change.flags |= voids ? CHANGE_RELOAD : 0;
    if (!is_hidden)
        WC_TRY(format->put(encoder, &change, out));
    change.shapes++;
    return voids ? ask_for_resync(stage, encoder, change,
                                  "its DDL has changed what --exclude-column, --mask or --where "
                                  "make of its earlier rows",
                                  out)
                 : WC_OK;
}

/* The row by which the old one is judged, or NULL. An old key is left out where it is the new. */
static const struct wf_datum *
row_before(const struct ruling *ruling, const struct change *change)
{
    if (change->judged_row)
        return change->judged_row;
    if (change->old_row && change->flags & CHANGE_OLD_IS_WHOLE)
        return change->old_row;
    if (!ruling->filters_on_key)
        return NULL;
    return change->old_row ? change->old_row : change->new_row;
}

/* Makes an insert of an update. False if that has left a value unchanged which is not known. */
static bool
complete_row(struct rule_stage *stage, const struct ruling *ruling, struct change *change)
{
    size_t size = ruling->column_count * sizeof *change->new_row;
    struct wf_datum *row = memcpy(wc_buf_reserve(&stage->completed, size), change->new_row, size);
    bool is_whole = true;
    for (size_t i = 0; i < ruling->column_count; i++) {
        if (row[i].form == WF_EXTERNAL && change->old_row && change->old_row[i].form != WF_NULL)
            row[i] = change->old_row[i];
        is_whole &= row[i].form != WF_EXTERNAL || ruling->columns[i].hiding > MASKED_BY_HASH;
    }
    change->op = CHANGE_INSERT;
    change->flags &= ~(unsigned)CHANGE_OLD_IS_WHOLE;
    change->new_row = row;
    change->old_row = NULL;
    return is_whole;
}

/* The key of a delete is the one that the row had. False if a value of that is not known. */
static bool
make_delete(struct rule_stage *stage, const struct shape *shape, struct change *change)
{
    const struct table_def *def = &shape->def;
    if (!change->old_row && def->key_count > 0) {
        size_t size = def->column_count * sizeof *change->new_row;
        struct wf_datum *key = memset(wc_buf_reserve(&stage->completed, size), 0, size);
        for (size_t k = 0; k < def->key_count; k++)
            key[def->key[k]] = change->new_row[def->key[k]];
        change->old_row = key;
    }
    change->op = CHANGE_DELETE;
    change->new_row = NULL;
    bool is_whole = true;
    for (size_t k = 0; k < def->key_count; k++)
        is_whole &= change->old_row[def->key[k]].form != WF_EXTERNAL ||
                    shape->ruling->columns[def->key[k]].hiding > MASKED_BY_HASH;
    return is_whole;
}

/* A plugin's format has no reloads, and passes on such a row as a publication would. */
static bool
takes_partial_rows(const struct format_choice *choice)
{
    return choice->format->follows_plugin ||
           (choice->format->lists_unchanged && !choice->can_reload);
}

/* An update that moves its row across the condition becomes an insert or a delete. */
static enum wc_status
filter_row(struct rule_stage *stage, const struct format_choice *choice, const struct shape *shape,
           struct change *change, enum row_verdict *verdict, struct wc_error *err)
{
    const struct ruling *ruling = shape->ruling;
    enum row_verdict was = ROW_OUT, is = ROW_OUT;
    const struct wf_datum *before = row_before(ruling, change);
    if (change->new_row)
        WC_TRY(
            ruler_judge(&stage->ruler, ruling, shape, change->new_row, change->old_row, &is, err));
    if (change->op == CHANGE_UPDATE && before && before == change->new_row)
        was = is;
    else if (change->op != CHANGE_INSERT && before)
        WC_TRY(ruler_judge(&stage->ruler, ruling, shape, before, NULL, &was, err));
    else if (change->op != CHANGE_INSERT)
        was = ROW_UNKNOWN;

    /* A loose change does not count on what the destination has. */
    if (change->flags & CHANGE_LOOSE && shape->def.key_is_unique &&
        (change->op == CHANGE_INSERT || was == ROW_UNKNOWN))
        was = ROW_IN;

    *verdict = was == ROW_UNKNOWN || is == ROW_UNKNOWN ? ROW_UNKNOWN : WC_MAX(was, is);
    if (*verdict != ROW_IN || was == is || !change->new_row)
        return WC_OK;
    bool is_whole = is == ROW_OUT
                        ? make_delete(stage, shape, change)
                        : change->op == CHANGE_INSERT || complete_row(stage, ruling, change);
    if (!is_whole && !takes_partial_rows(choice))
        *verdict = ROW_UNKNOWN;
    return WC_OK;
}

static enum wc_status
put_row(struct rule_stage *stage, struct encoder *encoder, const struct shape *shape,
        struct change change, struct wc_buf *out)
{
    const struct ruling *ruling = shape->ruling;
    struct wc_error *err = encoder->printer.err;
    enum row_verdict verdict = ROW_IN;
    if (ruling->failure)
        return (*err = *ruling->failure).status;
    if (ruling->takes_no_rows)
        return WC_OK;
    stage->ruler.converter = encoder->converter;
    stage->ruler.printer = &encoder->printer;
    if (ruling->filter_count > 0)
        WC_TRY(filter_row(stage, &encoder->choice, shape, &change, &verdict, err));
    if (verdict == ROW_OUT) {
        stage->outcome.filtered++;
        return WC_OK;
    }
    if (verdict == ROW_UNKNOWN)
        return ask_for_resync(stage, encoder, change,
                              "--where needs a value that the source does not repeat, as it would "
                              "under REPLICA IDENTITY FULL at wal_level=logical",
                              out);
    change.judged_row = NULL;
    if (change.old_row)
        WC_TRY(ruler_mask(&stage->ruler, ruling, shape, 0, &change.old_row, err));
    if (change.new_row)
        WC_TRY(ruler_mask(&stage->ruler, ruling, shape, 1, &change.new_row, err));
    return encoder->choice.format->put(encoder, &change, out);
}

enum wc_status
rule_stage_put(struct rule_stage *stage, struct encoder *encoder, const struct change *change,
               struct wc_buf *out)
{
    if (change->shape_count == 0)
        return encoder->choice.format->put(encoder, change, out);
    const struct shape **shapes =
        (void *)wc_buf_reserve(&stage->shapes, change->shape_count * sizeof *shapes);
    for (size_t i = 0; i < change->shape_count; i++) {
        const struct shape *shape = change->shapes[i];
        if (shape && shape->name_error && (i > 0 || change->op != CHANGE_SCHEMA))
            return (*encoder->printer.err = *shape->name_error).status;
        shapes[i] = shape && shape->ruled ? shape->ruled : shape;
    }
    struct change ruled = *change;
    ruled.shapes = shapes;
    if (change->op == CHANGE_SCHEMA)
        return put_schema(stage, encoder, change, ruled, out);
    if (change->op <= CHANGE_DELETE && change->shapes[0] && change->shapes[0]->ruling)
        return put_row(stage, encoder, change->shapes[0], ruled, out);
    return encoder->choice.format->put(encoder, &ruled, out);
}

#include <stdlib.h>
#include <uthash.h>

#include "intake.h"

struct mark {
    char *name;
    char *value;
    bool changed;
    UT_hash_handle hh;
};

static const char *
name_of(struct changefeed *changefeed, const char *kind, const char *subject)
{
    struct wc_buf *name = &changefeed->scratch;
    name->len = 0;
    wc_buf_puts(name, kind);
    wc_buf_put(name, " ", *subject != 0);
    wc_buf_puts(name, subject);
    return wc_buf_text(name);
}

static struct mark *
find(const struct changefeed *changefeed, const char *name)
{
    struct mark *mark;
    HASH_FIND_STR(changefeed->marks, name, mark);
    return mark;
}

static void
put(struct changefeed *changefeed, const char *name, const char *value, bool changed)
{
    struct mark *mark = find(changefeed, name);
    if (!mark) {
        mark = wc_alloc(sizeof *mark);
        mark->name = wc_strdup(name);
        HASH_ADD_KEYPTR(hh, changefeed->marks, mark->name, strlen(name), mark);
    } else if (strcmp(mark->value, value) == 0 || (mark->changed && !changed)) {
        return;
    }
    free(mark->value);
    mark->value = wc_strdup(value);
    mark->changed = changed;
}

const char *
mark_get(struct changefeed *changefeed, const char *kind, const char *subject)
{
    const struct mark *mark = find(changefeed, name_of(changefeed, kind, subject));
    return mark ? mark->value : "";
}

void
mark_set(struct changefeed *changefeed, const char *kind, const char *subject, const char *value)
{
    put(changefeed, name_of(changefeed, kind, subject), value, true);
}

static enum wc_status
take_mark(void *changefeed, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    put(changefeed, (const char *)row[0].bytes.ptr, (const char *)row[1].bytes.ptr, false);
    return WC_OK;
}

enum wc_status
marks_load(struct changefeed *changefeed, struct wc_error *err)
{
    struct staging *staging = changefeed->staging;
    WC_TRY(staging_connect(staging, err));
    return marks_table_read(staging, changefeed->id, take_mark, changefeed, err);
}

bool
marks_changed(const struct changefeed *changefeed)
{
    for (const struct mark *mark = changefeed->marks; mark; mark = mark->hh.next)
        if (mark->changed)
            return true;
    return false;
}

enum wc_status
marks_save(struct changefeed *changefeed, struct wc_error *err)
{
    if (!marks_changed(changefeed))
        return WC_OK;
    struct text_pair *changed = wc_alloc(HASH_COUNT(changefeed->marks) * sizeof *changed);
    size_t count = 0;
    for (struct mark *mark = changefeed->marks; mark; mark = mark->hh.next) {
        if (mark->changed)
            changed[count++] = (struct text_pair){mark->name, mark->value};
        mark->changed = false;
    }
    enum wc_status status =
        marks_table_write(changefeed->staging, changefeed->id, changed, count, err);
    free(changed);
    return status;
}

void
marks_free(struct changefeed *changefeed)
{
    struct mark *mark = changefeed->marks;
    HASH_CLEAR(hh, changefeed->marks);
    for (struct mark *next; mark; mark = next) {
        next = mark->hh.next;
        free(mark->name);
        free(mark->value);
        free(mark);
    }
}

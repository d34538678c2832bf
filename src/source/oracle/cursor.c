#include "cursor.h"

#include <stdlib.h>

/* Takes the label and the number after it, if *text starts with them. */
static bool
take(const char **text, const char *label, uint64_t *out)
{
    size_t len = strlen(label);
    char *end;
    if (strncmp(*text, label, len) != 0 || (uint8_t)((*text)[len] - '0') > 9)
        return false;
    *out = strtoull(*text + len, &end, 10);
    *text = end;
    return true;
}

static bool
take_commit(const char **text, struct redo_address *out)
{
    static const char label[] = ",commit=";
    uint64_t ssn;
    if (strncmp(*text, label, strlen(label)) != 0)
        return true;
    *text += strlen(label);
    struct wc_bytes rs_id = {(const uint8_t *)*text, strcspn(*text, "/")};
    *text += rs_id.len;
    return take(text, "/", &ssn) && redo_address_parse(rs_id, (uint32_t)ssn, out);
}

bool
redo_cursor_parse(const char *text, struct redo_cursor *out, struct wc_buf *stale)
{
    uint64_t log = 0, object;
    *out = (struct redo_cursor){0};
    if (take(&text, "backfillFromSCN=", &out->backfill))
        return take(&text, ",scn=", &out->scn) && !*text;
    if (!take(&text, "scn=", &out->scn) || !take(&text, ",log=", &log) || log == 0 ||
        !take(&text, ",lsn=", &out->lsn) || !take_commit(&text, &out->commit))
        return false;
    out->log = (uint32_t)log;
    take(&text, ",kept=", &out->kept);
    for (const char *label = ",stale="; take(&text, label, &object); label = "+")
        wc_buf_put(stale, &object, sizeof object);
    return !*text;
}

static void
put(struct wc_buf *out, const char *label, uint64_t number)
{
    wc_buf_puts(out, label);
    wc_buf_put_uint(out, number);
}

void
redo_cursor_put(const struct redo_cursor *cursor, struct wc_bytes stale, struct wc_buf *out)
{
    if (cursor->log == 0) {
        put(out, "backfillFromSCN=", cursor->backfill);
        put(out, ",scn=", cursor->scn);
        return;
    }
    put(out, "scn=", cursor->scn);
    put(out, ",log=", cursor->log);
    put(out, ",lsn=", cursor->lsn);
    if (cursor->commit.sequence != 0) {
        wc_buf_puts(out, ",commit=");
        redo_address_put(cursor->commit, out);
        put(out, "/", cursor->commit.ssn);
    }
    if (cursor->kept != 0)
        put(out, ",kept=", cursor->kept);
    for (size_t at = 0; at < stale.len; at += sizeof(uint64_t))
        put(out, at == 0 ? ",stale=" : "+", wc_load_u64(stale.ptr + at));
}

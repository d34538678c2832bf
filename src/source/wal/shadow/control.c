/* What the WAL's control records mean for the shadow: checkpoints, crashes and new files. */
#include "internal.h"

static bool
set_full_page_writes(struct shadow *shadow, bool on)
{
    bool ceased = shadow->full_page_writes && !on;
    shadow->files_unsaved |= shadow->full_page_writes != on;
    shadow->full_page_writes = on;
    return ceased;
}

bool
shadow_expects_images(const struct shadow *shadow)
{
    return shadow->full_page_writes;
}

bool
shadow_feed_control(struct shadow *shadow, const struct wf_record *record,
                    const struct wf_control *control)
{
    switch (control->op) {
    case WF_FULL_PAGE_WRITES:
        return set_full_page_writes(shadow, control->full_page_writes);
    case WF_CHECKPOINT:
        /* A restart that turns full_page_writes off writes no record of the change. */
        if (!control->checkpoint.full_page_writes)
            return set_full_page_writes(shadow, false);
        if (shadow->full_page_writes)
            pages_trim(shadow, control->checkpoint.redo);
        return false;
    case WF_RUNNING_XACTS:
        events_discard(shadow, control->running.oldest_xid);
        files_discard(shadow, control->running.oldest_xid);
        return false;
    case WF_FILE_CREATE:
        /*
         * Another database can rewrite a shared catalog, and its pg_class is not followed. The file
         * counts as pg_authid's, whose secrets are not kept, until a relation map tells.
         */
        if (control->file.database == 0 && record->xid != 0)
            files_add(shadow, (struct file){0, control->file.number, PG_AUTHID, record->xid});
        return false;
    case WF_RELATION_MAP:
        files_follow_map(shadow, record, control);
        return false;
    default:
        return false;
    }
}

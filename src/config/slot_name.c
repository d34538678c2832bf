#include "slot_name.h"

enum wc_status
slot_check_name(const char *name, struct wc_error *err)
{
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (len > 0 && len < SLOT_NAME_SIZE && name[len] == '\0')
        return WC_OK;
    return wc_fail(err, WC_USAGE,
                   "\"%s\" cannot name a slot; use 1 to %d lower-case letters, digits and "
                   "underscores",
                   name, SLOT_NAME_SIZE - 1);
}

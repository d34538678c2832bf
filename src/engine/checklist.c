#include "checklist.h"

#include <stdarg.h>

static const char *const outcome_names[] = {"ok", "warning", "failed"};

void
checklist_add(struct checklist *list, const char *name, enum outcome outcome, const char *format,
              ...)
{
    char message[4000];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    list->counts[outcome]++;
    if (!list->json) {
        report_line(&list->items, "%-9s%-18s%s",
                    outcome == CHECK_FAILED ? "FAILED" : outcome_names[outcome], name, message);
        return;
    }
    report_open(&list->items, NULL, '{');
    report_text(&list->items, "check", name);
    report_text(&list->items, "outcome", outcome_names[outcome]);
    report_text(&list->items, "message", message);
    report_close(&list->items, '}');
}

bool
checklist_passes(struct checklist *list, const char *name, enum wc_status status,
                 const struct wc_error *err)
{
    if (status != WC_OK)
        checklist_add(list, name, CHECK_FAILED, "%s", err->message);
    return status == WC_OK;
}

void
checklist_print(struct checklist *list)
{
    struct wc_buf out = {0};
    if (list->json) {
        report_open(&out, NULL, '{');
        report_bool(&out, "ready", list->counts[CHECK_FAILED] == 0);
        report_open(&out, "checks", '[');
    }
    wc_buf_put(&out, list->items.ptr, list->items.len);
    if (list->json) {
        report_close(&out, ']');
        report_close(&out, '}');
    } else {
        report_line(&out, "%d ok, %d with a warning, %d failed", list->counts[CHECK_OK],
                    list->counts[CHECK_WARNING], list->counts[CHECK_FAILED]);
    }
    report_print(&out);
    wc_buf_free(&list->items);
}
